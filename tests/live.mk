$(BUILD)/tests/workloads/slow_frame: tests/workloads/slow_frame.c $(BUILD)/libbpfprof.a
	$(CC) $(WORKLOAD_FLAGS) -iquote user -o $@ $< $(BUILD)/libbpfprof.a
