# The formatters and linters. `make tidy/FILE.c` runs clang-tidy on one file.

C_FILES := $(shell find bpf vmlinux user tests docs -name '*.[ch]' -o -name '*.cc')
SCRIPTS := $(shell find scripts .ci tests/guest -type f -perm -u+x)
SHELL_SCRIPTS := $(shell grep -l '^#!.*sh$$' $(SCRIPTS)) $(wildcard user/*/*.bash)
PYTHON_SCRIPTS := $(filter-out $(SHELL_SCRIPTS),$(SCRIPTS)) $(shell find scripts -name "*.py")

NPM_BIN := build/frontend/node_modules/.bin
PRETTIER := $(NPM_BIN)/prettier --log-level warn --print-width 100 \
	user/*/*.js user/viewer/*.css user/viewer/*.html tests/frontend/*.mjs

# The analyzer's usual budget for a function, 225,000 nodes, would take half of CI's time.
ANALYZER_NODES ?= 30000

.PHONY: lint lint-c lint-const lint-scripts lint-viewer format

lint: lint-c lint-const lint-scripts lint-viewer $(addprefix tidy/,$(filter %.c,$(C_FILES)))

lint-c:
	clang-format --dry-run --Werror $(C_FILES)
	scripts/check-includes
	scripts/check-unused

# What glibc 2.43 and later would warn of.
lint-const: $(filter $(GENERATED)/%,$(SKELETONS))
	$(CC) $(HOST_FLAGS) -Iuser/lib -fsyntax-only -Werror -include tests/const_strings.h \
		$$(grep -lE '\b(bsearch|mem(r?chr|mem)|str(r?chr|chrnul|pbrk|(case)?str))\(' \
			$(filter user/%.c tests/unit/%.c,$(C_FILES)))

lint-scripts:
	shellcheck $(SHELL_SCRIPTS)
	$(PYTHON) -m flake8 --max-line-length 100 --extend-ignore E203 tests $(PYTHON_SCRIPTS)
	$(PYTHON) -m mypy --strict --scripts-are-modules --cache-dir $(BUILD)/mypy $(PYTHON_SCRIPTS)

lint-viewer: frontend-tools
	$(PRETTIER) --check
	$(NPM_BIN)/tsc --project user/viewer
	$(NPM_BIN)/eslint --config tests/frontend/eslint.config.mjs user tests/frontend

format: frontend-tools
	clang-format -i $(C_FILES)
	$(PRETTIER) --write

tidy/bpf/%:
	clang-tidy --quiet bpf/$* -- $(BPF_FLAGS)

tidy/%:
	clang-tidy --quiet $* -- $(filter-out -Wmissing-prototypes,$(HOST_FLAGS)) -Iuser/lib \
		-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
