# The programs that only scripts/bench runs.

BENCH_PROGRAMS := $(patsubst tests/bench/%.c,$(BUILD)/tests/bench/%,$(wildcard tests/bench/*.c))

.PHONY: bench-programs

bench-programs: $(BUILD)/bpfprof $(SYNTHESIZE) $(WORKLOADS) $(BENCH_PROGRAMS) \
	$(WORKLOAD_DIRECTORY)/library/cost

test-needs: bench-programs

$(BUILD)/tests/bench/floor: private BENCH_FLAGS := -lbpf
$(BUILD)/tests/bench/counter_hooks: private BENCH_FLAGS := -shared -fPIC -iquote user

$(BUILD)/tests/bench/%: tests/bench/%.c tests/workloads/work.h
	mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -iquote . -o $@ $< $(BENCH_FLAGS)
