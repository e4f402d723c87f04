# make            the program and the library, in build/
# make install    those, the manual and the completions; also uninstall, deb and static
# make quick      the unit tests; the inner loop
# make test       every test that runs on this machine; scripts/test adds the guests
# make lint       the formatters and linters; `make format` mends the layout
#
# docs/install.md lists the variables. A component's own rules are in a .mk file in it.

BUILD ?= build
ARCH ?= $(shell uname -m)
CLANG ?= clang
# Ubuntu's bpftool on PATH is a wrapper that works only for the running kernel's own release.
BPFTOOL ?= $(lastword bpftool $(wildcard /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool))
PYTHON ?= /usr/bin/python3
# Empty for users, whose newer compiler may warn of more. .ci/run sets it.
WERROR ?=

# Whoever sets CFLAGS, for a sanitizer or a distribution, chooses the hardening too. The library
# gets none, since it must never end its host.
ifeq ($(origin CFLAGS),undefined)
CFLAGS := -O2 -g
HARDENING := -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
endif

VERSION := $(shell sed -n 's/.*BPFPROF_VERSION "\(.*\)"/\1/p' user/base/version.h)
GENERATED := $(BUILD)/generated

WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wmissing-prototypes -Wundef
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -pthread -iquote user -iquote . -isystem $(GENERATED) \
	$(WARNINGS)
LIBRARIES := -lbpf -ldw -lelf -lzstd -lz -llzma -llz4 -lxxhash -liberty -lncursesw -ltinfo -lm
LINK = $(CC) -pthread $(CFLAGS) -Wl,-z,relro,-z,now $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

BPF_ARCH := $(if $(filter aarch64 arm64,$(ARCH)),arm64,x86)
# The verifier knows nothing of what a global function returns. With interposition clang assumes
# nothing either, where it would otherwise drop a caller's check that the verifier needs.
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -fPIC -fsemantic-interposition -Wall -Wextra $(WERROR) \
	-D__TARGET_ARCH_$(BPF_ARCH) -iquote .
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/*/*.bpf.c))
SKELETONS := $(patsubst %.bpf.o,$(GENERATED)/%.skel.h,$(notdir $(BPF_OBJECTS)))

SOURCES := $(filter-out user/lib/% user/static/%,$(wildcard user/*/*.c user/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

ifneq ($(V),1)
MAKEFLAGS += --silent
endif

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/bpfprof

$(BUILD)/bpfprof: $(OBJECTS)
	echo "  LINK  $@"
	$(LINK)

$(BUILD)/%.o: %.c
	echo "  CC    $<"
	mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BPF_OBJECTS): $(BUILD)/%.o: %.c
	echo "  BPF   $<"
	mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Passing the object through bpftool's linker drops its DWARF, which is most of its size.
$(foreach object,$(BPF_OBJECTS),$(eval $(GENERATED)/$(notdir $(object:.bpf.o=.skel.h)): $(object)))
$(SKELETONS): $(GENERATED)/%.skel.h:
	mkdir -p $(@D)
	$(BPFTOOL) gen object $(@D)/$(<F) $<
	$(BPFTOOL) gen skeleton $(@D)/$(<F) name $*_bpf > $@

# Generated headers count as the system's, to be spared our warnings, so -MMD does not list them.
sources_with = $(shell grep -lF '$(1)' $(SOURCES))
define needs_generated
$(foreach source,$(call sources_with,$(notdir $(1))),$(source:%.c=$(BUILD)/%.o) tidy/$(source)): $(1)
endef
$(foreach header,$(SKELETONS),$(eval $(call needs_generated,$(header))))

clean:
	rm -rf $(BUILD)

include $(wildcard user/*/*.mk scripts/*/*.mk) tests/tests.mk
include $(filter-out tests/tests.mk,$(wildcard tests/*.mk))
-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d)
