# The tests' programs, and the targets that run and lint them.

PYTHON ?= /usr/bin/python3
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c))
UNIT_TESTS := $(BUILD)/tests/unit-tests
SYNTHESIZE := $(BUILD)/tests/synthesize

WORKLOAD_DIRECTORY := $(BUILD)/tests/workloads
WORKLOAD_FLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -fomit-frame-pointer -pthread -Wall -Wextra $(WERROR)
WORKLOAD_NAMES := $(filter-out plugin,$(basename $(notdir $(wildcard tests/workloads/*.c))))
WORKLOAD_NAMES += alpha.so beta.so chain_static
ifeq ($(BPF_ARCH),arm64)
WORKLOAD_FLAGS += -mbranch-protection=pac-ret+leaf
else
WORKLOAD_NAMES += spin_i386
endif
WORKLOADS := $(addprefix $(WORKLOAD_DIRECTORY)/,$(WORKLOAD_NAMES))

C_FILES := $(shell find bpf vmlinux user tests docs -name '*.[ch]' -o -name '*.cc')
SCRIPTS := $(shell find scripts .ci tests/guest -type f -perm -u+x 2>/dev/null)
SHELL_SCRIPTS := $(if $(SCRIPTS),$(shell grep -l '^#!.*sh$$' $(SCRIPTS)))
PYTHON_SCRIPTS := $(filter-out $(SHELL_SCRIPTS),$(SCRIPTS)) $(wildcard scripts/*/*.py)

.PHONY: test-programs test-needs quick sanitized test lint format

test-programs: $(BUILD)/bpfprof $(UNIT_TESTS) $(SYNTHESIZE) $(WORKLOADS)

$(SYNTHESIZE): $(BUILD)/tests/tools/synthesize.o $(filter $(BUILD)/user/base/% $(BUILD)/user/capture/%,$(OBJECTS))
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

$(UNIT_TESTS): $(UNIT_OBJECTS) $(filter-out %/cli/main.o,$(OBJECTS))
	echo "  LINK  $@"
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka $(LIBRARIES) $(LDLIBS)

$(WORKLOADS): tests/workloads/work.h tests/tests.mk | $(WORKLOAD_DIRECTORY)

$(WORKLOAD_DIRECTORY):
	mkdir -p $@

$(WORKLOAD_DIRECTORY)/%: tests/workloads/%.c
	$(CC) $(WORKLOAD_FLAGS) -o $@ $<

$(WORKLOAD_DIRECTORY)/chain_static: tests/workloads/chain.c
	$(CC) $(WORKLOAD_FLAGS) -static -o $@ $<

# The two differ in their frames' size, so that one's unwind rules are wrong for the other.
$(WORKLOAD_DIRECTORY)/%.so: tests/workloads/plugin.c
	$(CC) $(WORKLOAD_FLAGS) -shared -fPIC -DPLUGIN_NAME=$*_work \
		-DPLUGIN_BYTES=$(if $(filter alpha,$*),16,64) -o $@ $<

$(WORKLOAD_DIRECTORY)/spin_i386: tests/workloads/spin_i386.S
	$(CC) -m32 -nostdlib -static -o $@ $<

quick: $(UNIT_TESTS)
	$(UNIT_TESTS)

# With libFuzzer's counters, so that the fuzz targets need no build of their own.
sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CC=$(CLANG) \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' \
		$(BUILD)/sanitized/bpfprof $(BUILD)/sanitized/tests/unit-tests fuzz-targets

# A program or library from conda-forge; CONDA_PACKAGES says which. Every build shares them.
build/tools/%:
	echo "  CONDA $@"
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --override-channels \
		--channel conda-forge $(CONDA_PACKAGES) >/dev/null

build/tools/tracy: CONDA_PACKAGES := --no-deps tracy-profiler-client=0.13.1

# All that `test` builds or fetches, which needs no root.
test-needs: test-programs sanitized $(if $(shell command -v micromamba),build/tools/tracy)

test: test-needs
	$(UNIT_TESTS)
	$(BUILD)/sanitized/tests/unit-tests
	$(PYTHON) -m pytest tests/e2e

lint: $(SKELETON)
	clang-format --dry-run --Werror $(C_FILES)
	scripts/check-includes
	shellcheck $(SHELL_SCRIPTS)
	$(PYTHON) -m flake8 --max-line-length 100 --extend-ignore E203 tests $(PYTHON_SCRIPTS)
	$(PYTHON) -m mypy --strict --scripts-are-modules --cache-dir $(BUILD)/mypy $(PYTHON_SCRIPTS)
	$(MAKE) $(addprefix tidy/,$(filter %.c,$(C_FILES)))

# The analyzer's usual budget for a function, 225,000 nodes, would take half of CI's time.
ANALYZER_NODES ?= 30000

tidy/bpf/%:
	clang-tidy --quiet bpf/$* -- $(BPF_FLAGS)

tidy/%:
	clang-tidy --quiet $* -- $(filter-out -Wmissing-prototypes,$(HOST_FLAGS)) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)

format:
	clang-format -i $(C_FILES)

-include $(UNIT_OBJECTS:.o=.d) $(BUILD)/tests/tools/synthesize.d
