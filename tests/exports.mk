# The Firefox Profiler's command line needs a newer Node than Debian's. Without micromamba its tests
# use the Node on PATH if that will do, and otherwise skip.

NEW_NODE := build/node24

$(NEW_NODE)/bin/node:
	echo "  CONDA $(NEW_NODE)"
	micromamba create --quiet --yes --prefix $(CURDIR)/$(NEW_NODE) --override-channels \
		--channel conda-forge nodejs=24 >/dev/null

test: $(if $(shell command -v micromamba),$(NEW_NODE)/bin/node)
test: $(if $(shell command -v npm),frontend-tools)
