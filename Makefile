# make            the program, as build/bpfprof
# make quick      the unit tests; the inner loop
# make test       every test that runs on this machine; scripts/test adds the guests
# make lint       the formatters and linters; `make format` mends the layout
#
# BUILD names another output directory, ARCH another architecture (with CC and the flags to match).

BUILD ?= build
ARCH ?= $(shell uname -m)
CLANG ?= clang
# Ubuntu's bpftool on PATH is a wrapper that works only for the running kernel's own release.
BPFTOOL ?= $(lastword bpftool $(wildcard /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool))
CFLAGS ?= -O2 -g
WERROR ?= -Werror

WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wmissing-prototypes -Wundef
INCLUDES := -iquote user -iquote . -isystem $(BUILD)/generated
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -pthread $(INCLUDES) $(WARNINGS)
LIBRARIES := -lbpf -ldw -lelf -lzstd -lz -lxxhash -liberty -lm

BPF_ARCH := $(if $(filter aarch64 arm64,$(ARCH)),arm64,x86)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $(WERROR) -D__TARGET_ARCH_$(BPF_ARCH) -iquote .

SOURCES := $(filter-out user/lib/%,$(wildcard user/*/*.c user/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SKELETON := $(BUILD)/generated/recorder.skel.h

ifneq ($(V),1)
MAKEFLAGS += --silent
endif

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/bpfprof

$(BUILD)/bpfprof: $(OBJECTS)
	echo "  LINK  $@"
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

$(BUILD)/%.o: %.c
	echo "  CC    $<"
	mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/user/probe/bpf_backend.o: $(SKELETON)

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	echo "  BPF   $<"
	mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Passing the object through bpftool's linker drops its DWARF, which is most of its size.
$(SKELETON): $(BUILD)/bpf/recorder.bpf.o
	mkdir -p $(@D)
	$(BPFTOOL) gen object $(@D)/recorder.bpf.o $<
	$(BPFTOOL) gen skeleton $(@D)/recorder.bpf.o name recorder_bpf > $@

clean:
	rm -rf $(BUILD)

include tests/tests.mk
include $(filter-out tests/tests.mk,$(wildcard user/*/*.mk tests/*.mk))
-include $(OBJECTS:.o=.d) $(BUILD)/bpf/recorder.bpf.d
