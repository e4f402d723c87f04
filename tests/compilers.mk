# The program again from the newest clang that is installed, for the host code and the BPF programs.

NEWEST_CLANG ?= $(lastword $(shell ls -v /usr/bin/clang-[0-9]* 2>/dev/null))

.PHONY: newest-clang

test-needs: $(if $(NEWEST_CLANG),newest-clang)

# Among the workloads, it reaches the guests too.
newest-clang: | $(WORKLOAD_DIRECTORY)
	$(MAKE) BUILD=$(BUILD)/newest-clang CC=$(NEWEST_CLANG) CLANG=$(NEWEST_CLANG) CFLAGS=-O0 \
		$(BUILD)/newest-clang/bpfprof library
	cp -u $(BUILD)/newest-clang/bpfprof $(WORKLOAD_DIRECTORY)/bpfprof_by_newest_clang
