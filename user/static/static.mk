# `make static`: the same objects as one file, with this component in place of what would load libraries.

STATIC_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard user/static/*.c))
NOT_STATIC := %/binary/debuginfod.o %/binary/capstone_library.o %/search_tree.o

.PHONY: static

static: $(BUILD)/static/bpfprof

# In an archive that comes last, so that it is linked only where elfutils lacks its own.
$(BUILD)/static/search_tree.a: $(BUILD)/user/static/search_tree.o
	mkdir -p $(@D)
	$(AR) rcs $@ $<

# The linker warns of anything that would need glibc's shared libraries.
$(BUILD)/static/bpfprof: $(filter-out $(NOT_STATIC),$(OBJECTS) $(STATIC_OBJECTS)) $(BUILD)/static/search_tree.a
	echo "  LINK  $@"
	$(LINK) $(filter %.a,$^) $(if $(filter x86,$(BPF_ARCH)),-lcapstone) -static-pie -s -Wl,--fatal-warnings

-include $(STATIC_OBJECTS:.o=.d)
