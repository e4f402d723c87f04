/* A task's user registers, as saved on its last entry to the kernel. */
#pragma once

#include "bpf/records.h"

struct user_registers {
	struct saved_registers saved;
	__u64 thread_pointer;
};

static __always_inline void read_user_registers(struct task_struct *task,
						struct user_registers *registers)
{
	bpf_probe_read_kernel(&registers->saved, sizeof(registers->saved),
			      (void *)bpf_task_pt_regs(task));
#ifdef ARCH_X86_64
	registers->thread_pointer = task->thread.fsbase;
#else
	registers->thread_pointer = task->thread.uw.tp_value;
#endif
}

#ifdef ARCH_X86_64

static __always_inline bool is_32_bit(const struct saved_registers *saved)
{
	return (__u16)saved->cs == USER32_CS;
}

static __always_inline __s32 syscall_number(const struct saved_registers *saved)
{
	return (__s32)saved->orig_ax;
}

static __always_inline void load_registers(struct unwind_cursor *cursor,
					   const struct saved_registers *saved)
{
	__u64 *to = cursor->registers;

	to[0] = saved->ax;
	to[1] = saved->dx;
	to[2] = saved->cx;
	to[3] = saved->bx;
	to[4] = saved->si;
	to[5] = saved->di;
	to[6] = saved->bp;
	to[7] = saved->sp;
	to[8] = saved->r8;
	to[9] = saved->r9;
	to[10] = saved->r10;
	to[11] = saved->r11;
	to[12] = saved->r12;
	to[13] = saved->r13;
	to[14] = saved->r14;
	to[15] = saved->r15;
	cursor->pc = saved->ip;
}

#else

static __always_inline bool is_32_bit(const struct saved_registers *saved)
{
	return saved->pstate & PSR_MODE32_BIT;
}

static __always_inline __s32 syscall_number(const struct saved_registers *saved)
{
	return saved->syscallno;
}

static __always_inline void load_registers(struct unwind_cursor *cursor,
					   const struct saved_registers *saved)
{
#pragma unroll
	for (int number = 0; number < UNWIND_SP; number++)
		cursor->registers[number] = saved->x[number];
	cursor->registers[UNWIND_SP] = saved->sp;
	cursor->pc = saved->pc;
}

#endif
