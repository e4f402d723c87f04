# What the script runner needs made first: its BPF routines, and the names of the system calls.

SCRIPT_SKELETON := $(BUILD)/generated/script.skel.h
SYSCALL_NAMES := $(BUILD)/generated/syscall_names.h

$(SCRIPT_SKELETON): $(BUILD)/bpf/script.bpf.o
	mkdir -p $(@D)
	$(BPFTOOL) gen object $(@D)/script.bpf.o $<
	$(BPFTOOL) gen skeleton $(@D)/script.bpf.o name script_bpf > $@

$(SYSCALL_NAMES):
	mkdir -p $(@D)
	$(CC) -E -dM -include asm/unistd.h -x c /dev/null | LC_ALL=C sort | \
		sed -n '/_syscalls \|_arch_specific/d; s/^#define __NR_\([a-z0-9_]*\) .*/SYSCALL(\1)/p' > $@

$(BUILD)/user/script/routine_object.o: $(SCRIPT_SKELETON)
$(BUILD)/user/script/points/syscalls.o: $(SYSCALL_NAMES)
$(BUILD)/user/script/context.o: user/script/context.stp

lint: $(SCRIPT_SKELETON) $(SYSCALL_NAMES)

-include $(BUILD)/bpf/script.bpf.d
