# The Firefox Profiler's command line needs a newer Node than Debian's. Without micromamba its tests
# use the Node on PATH if that will do, and otherwise skip.
build/tools/node24: CONDA_PACKAGES := nodejs=24

test-needs: $(if $(shell command -v micromamba),build/tools/node24)
test-needs: $(if $(shell command -v npm),frontend-tools)
