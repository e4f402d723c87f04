# The tools from npm and conda-forge that check the viewer and load the exports. Building needs
# none of them. They are not under $(BUILD), so that every build shares one copy.

FRONTEND := build/frontend
FRONTEND_TOOLS := $(FRONTEND)/node_modules/.package-lock.json

.PHONY: frontend-tools

# Without these programs, the tests that need their packages skip.
test-needs: $(if $(shell command -v npm),frontend-tools)
test-needs: $(if $(shell command -v micromamba),build/tools/tracy build/tools/node24)
test-needs: $(if $(shell command -v micromamba),build/tools/python3.15)

frontend-tools: $(FRONTEND_TOOLS)

$(FRONTEND_TOOLS): tests/frontend/package.json tests/frontend/package-lock.json
	echo "  NPM   $(FRONTEND)"
	mkdir -p $(FRONTEND)
	cp $^ $(FRONTEND)
	cd $(FRONTEND) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null
	touch $@

build/tools/%:
	echo "  CONDA $@"
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --override-channels \
		--channel conda-forge $(CONDA_PACKAGES) >/dev/null

build/tools/tracy: CONDA_PACKAGES := --no-deps tracy-profiler-client=0.13.1

# The Firefox Profiler's command line needs a newer Node than Debian's.
build/tools/node24: CONDA_PACKAGES := nodejs=24

# `make test` takes the newest CPython beside Debian's. A last t stands for free-threaded.
PYTHONS := $(addprefix python3.,9 10 11 12 13 13t 14 14t 15 15t)

build/tools/python3.%: CONDA_PACKAGES = python$(if $(filter %t,$@),-freethreading)=$(patsubst python%,%,$(@F:t=))

.PHONY: test-pythons

test-pythons: $(BUILD)/bpfprof $(PYTHONS:%=build/tools/%)
	BPFPROF_TEST_PYTHONS='$(PYTHONS)' $(PYTHON) -m pytest tests/e2e/runtimes/test_python*.py

# For `scripts/bench python`.
build/tools/python-peers: CONDA_PACKAGES := py-spy austin
