#pragma once

/* The start of struct pt_regs: ptrace's user_pt_regs and the two fields after it. */
struct saved_registers {
	__u64 x[31];
	__u64 sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscallno;
};

enum {
	/* How many of those a perf event gives its program. */
	SAMPLED_REGISTER_COUNT = 34,
	PSR_MODE_BITS = 0xf,
	PSR_MODE32_BIT = 0x10,
};

struct thread_info {
	unsigned long flags;
} __attribute__((preserve_access_index));

struct thread_struct {
	struct {
		unsigned long tp_value;
	} __attribute__((preserve_access_index)) uw;
} __attribute__((preserve_access_index));
