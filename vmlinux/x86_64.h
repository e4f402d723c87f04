#pragma once

/* The start of struct pt_regs. ptrace fixes this layout, so it needs no relocation. */
struct saved_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp;
};

enum {
	/* How many of those a perf event gives its program. */
	SAMPLED_REGISTER_COUNT = 20,
	USER32_CS = 0x23,
	PRIVILEGE_LEVEL_BITS = 0x3,
	TS_COMPAT = 0x2,
};

struct thread_info {
	__u32 status;
} __attribute__((preserve_access_index));

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));
