# `make static`: the same objects as one file, with this room in place of what would load libraries.

STATIC_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard user/static/*.c))

.PHONY: static

static: $(BUILD)/static/bpfprof

# The linker warns of anything that would need glibc's shared libraries.
$(BUILD)/static/bpfprof: $(filter-out %/binary/debuginfod.o,$(OBJECTS)) $(STATIC_OBJECTS)
	echo "  LINK  $@"
	mkdir -p $(@D)
	$(LINK) -static-pie -s -Wl,--fatal-warnings

-include $(STATIC_OBJECTS:.o=.d)
