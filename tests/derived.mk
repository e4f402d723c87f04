# The program through which tests hold rows derived from instructions to real CFI.

CHECK_DERIVED := $(BUILD)/tests/check-derived

test-programs: $(CHECK_DERIVED)

$(CHECK_DERIVED): $(BUILD)/tests/tools/check_derived.o $(filter-out %/cli/main.o,$(OBJECTS))
	$(LINK)

-include $(BUILD)/tests/tools/check_derived.d
