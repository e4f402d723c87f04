# The tools from npm and conda-forge that check the viewer and load the exports. Building needs
# none of them. They are not under $(BUILD), so that every build shares one copy.

FRONTEND := build/frontend
FRONTEND_TOOLS := $(FRONTEND)/node_modules/.package-lock.json

.PHONY: frontend-tools

# Without these programs, the tests that need their packages skip.
test-needs: $(if $(shell command -v npm),frontend-tools)
test-needs: $(if $(shell command -v micromamba),build/tools/tracy build/tools/node24)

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
