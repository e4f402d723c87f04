# The fuzz targets, one for each tests/fuzz/NAME.py. They are part of the sanitized build, and
# scripts/fuzz runs them.

FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.py)))
FUZZ_TARGETS := $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/%)
FUZZ_FRAME := $(BUILD)/tests/fuzz/fuzz.o

.PHONY: fuzz-targets

fuzz-targets: $(FUZZ_TARGETS)

# From an archive a target gets only the code that it uses, so libFuzzer has fewer counters to scan.
$(BUILD)/tests/fuzz/program.a: $(filter-out %/cli/main.o,$(OBJECTS))
	mkdir -p $(@D)
	rm -f $@
	$(AR) qcsT $@ $^

$(FUZZ_TARGETS): %: %.o $(FUZZ_FRAME) $(BUILD)/tests/fuzz/program.a
	echo "  LINK  $@"
	$(CC) -pthread $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

-include $(FUZZ_TARGETS:=.d) $(FUZZ_FRAME:.o=.d)
