# The tests' programs, and the targets that run them.

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c))
UNIT_TESTS := $(BUILD)/tests/unit-tests
SYNTHESIZE := $(BUILD)/tests/synthesize

WORKLOAD_DIRECTORY := $(BUILD)/tests/workloads
WORKLOAD_FLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -fomit-frame-pointer -pthread -Wall -Wextra $(WERROR)
WORKLOAD_NAMES := $(filter-out plugin,$(basename $(notdir $(wildcard tests/workloads/*.c))))
WORKLOAD_NAMES += alpha.so beta.so chain_static chain_without_cfi
ifeq ($(BPF_ARCH),arm64)
WORKLOAD_FLAGS += -mbranch-protection=pac-ret+leaf
else
WORKLOAD_NAMES += spin_i386
endif
WORKLOADS := $(addprefix $(WORKLOAD_DIRECTORY)/,$(WORKLOAD_NAMES))

.PHONY: test-programs test-needs quick sanitized test

test-programs: $(BUILD)/bpfprof $(UNIT_TESTS) $(SYNTHESIZE) $(WORKLOADS)

$(SYNTHESIZE): $(BUILD)/tests/tools/synthesize.o $(filter $(BUILD)/user/base/% $(BUILD)/user/capture/%,$(OBJECTS))
	$(LINK)

# The tests define __wrap_NAME for each, to act at a moment that no caller can choose.
WRAPPED := rust_demangle_callback timer_settime timer_delete starvation_guard_check

$(UNIT_TESTS): $(UNIT_OBJECTS) $(filter-out %/cli/main.o,$(OBJECTS))
	echo "  LINK  $@"
	$(LINK) -lcmocka $(WRAPPED:%=-Wl,--wrap=%)

$(WORKLOADS): tests/workloads/work.h tests/tests.mk | $(WORKLOAD_DIRECTORY)

$(WORKLOAD_DIRECTORY):
	mkdir -p $@

$(WORKLOAD_DIRECTORY)/%: tests/workloads/%.c
	$(CC) $(WORKLOAD_FLAGS) -o $@ $<

$(WORKLOAD_DIRECTORY)/variables: WORKLOAD_FLAGS += -g

$(WORKLOAD_DIRECTORY)/chain_static: tests/workloads/chain.c
	$(CC) $(WORKLOAD_FLAGS) -static -o $@ $<

$(WORKLOAD_DIRECTORY)/chain_without_cfi: tests/workloads/chain.c
	$(CC) $(WORKLOAD_FLAGS) -fno-asynchronous-unwind-tables -fno-unwind-tables -o $@ $<

# The two differ in their frames' size, so that one's unwind rules are wrong for the other.
$(WORKLOAD_DIRECTORY)/%.so: tests/workloads/plugin.c
	$(CC) $(WORKLOAD_FLAGS) -shared -fPIC -DPLUGIN_NAME=$*_work \
		-DPLUGIN_BYTES=$(if $(filter alpha,$*),16,64) -o $@ $<

$(WORKLOAD_DIRECTORY)/slow_frame: tests/workloads/slow_frame.c $(BUILD)/libbpfprof.a
	$(CC) $(WORKLOAD_FLAGS) -iquote user -o $@ $< $(BUILD)/libbpfprof.a

$(WORKLOAD_DIRECTORY)/spin_i386: tests/workloads/spin_i386.S
	$(CC) -m32 -nostdlib -static -o $@ $<

quick: $(UNIT_TESTS)
	$(UNIT_TESTS)

# With libFuzzer's counters, so that the fuzz targets need no build of their own.
sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CC=$(CLANG) \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' \
		$(BUILD)/sanitized/bpfprof $(BUILD)/sanitized/tests/unit-tests fuzz-targets

# All that `test` builds or fetches, which needs no root.
test-needs: all static test-programs sanitized

test: test-needs
	$(UNIT_TESTS)
	$(BUILD)/sanitized/tests/unit-tests
	$(PYTHON) -m pytest --durations=10 -m '$(PYTEST_MARKS)' tests/e2e

-include $(UNIT_OBJECTS:.o=.d) $(BUILD)/tests/tools/synthesize.d
