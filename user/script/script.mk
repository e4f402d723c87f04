# The names of the system calls, and the script text that is built into the program.

SYSCALL_NAMES := $(GENERATED)/syscall_names.h

$(SYSCALL_NAMES):
	mkdir -p $(@D)
	$(CC) -E -dM -include asm/unistd.h -x c /dev/null | LC_ALL=C sort | \
		sed -n '/_syscalls \|_arch_specific/d; s/^#define __NR_\([a-z0-9_]*\) .*/SYSCALL(\1)/p' > $@

$(eval $(call needs_generated,$(SYSCALL_NAMES)))

$(BUILD)/user/script/library/library.o: $(wildcard user/script/library/*.stp)
