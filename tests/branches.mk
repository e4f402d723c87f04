# The program through which tests hold the instruction decoder to objdump.

LIST_BRANCHES := $(BUILD)/tests/list-branches

test-needs: $(LIST_BRANCHES)

$(LIST_BRANCHES): $(BUILD)/tests/tools/list_branches.o $(filter-out %/cli/main.o,$(OBJECTS))
	$(LINK)

-include $(BUILD)/tests/tools/list_branches.d
