/* A task's user registers, as saved on its last entry to the kernel. */
#pragma once

#include "bpf/abi/records.h"

struct user_registers {
	struct saved_registers saved;
	__u64 thread_pointer;
	/* Not set for a tick in user mode. */
	__u64 pt_regs_address;
};

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
#ifdef ARCH_X86_64
	return task->thread.fsbase;
#else
	return task->thread.uw.tp_value;
#endif
}

/* The kernel allows only whole, single reads of a program's context, at constant offsets. Without
 * the barrier, newer clangs merge the reads of two branches into one at a computed offset. */
#define READ_REGISTER(saved, name)                                              \
	({                                                                      \
		__u64 register_value = *(const volatile __u64 *)&(saved)->name; \
		barrier_var(register_value);                                    \
		register_value;                                                 \
	})

/* For a tick in user mode, the program's context holds the user registers. */
static __always_inline void copy_sampled_registers(const volatile __u64 *context,
						   struct task_struct *task,
						   struct user_registers *registers)
{
	__u64 *to = (__u64 *)&registers->saved;

#pragma unroll
	for (int index = 0; index < SAMPLED_REGISTER_COUNT; index++)
		to[index] = context[index];
	registers->thread_pointer = thread_pointer_of(task);
}

/* With plain loads, which cost less than a helper's copy. */
static __always_inline void read_user_registers(struct task_struct *task,
						struct user_registers *registers)
{
	const volatile struct saved_registers *saved = (void *)bpf_task_pt_regs(task);

	registers->pt_regs_address = (__u64)saved;
	copy_sampled_registers((const volatile __u64 *)saved, task, registers);
#ifdef ARCH_ARM64
	registers->saved.orig_x0 = saved->orig_x0;
	registers->saved.syscallno = saved->syscallno;
#endif
}

#ifdef ARCH_X86_64

static __always_inline void load_call_arguments(__u64 *to, const struct saved_registers *saved)
{
	to[0] = READ_REGISTER(saved, di);
	to[1] = READ_REGISTER(saved, si);
	to[2] = READ_REGISTER(saved, dx);
	to[3] = READ_REGISTER(saved, cx);
	to[4] = READ_REGISTER(saved, r8);
	to[5] = READ_REGISTER(saved, r9);
}

static __always_inline void load_syscall_arguments(__u64 *to, const struct saved_registers *saved)
{
	load_call_arguments(to, saved);
	to[3] = READ_REGISTER(saved, r10);
}

static __always_inline __u64 call_result(const struct saved_registers *saved)
{
	return READ_REGISTER(saved, ax);
}

static __always_inline bool is_in_user_mode(const struct saved_registers *saved)
{
	return READ_REGISTER(saved, cs) & PRIVILEGE_LEVEL_BITS;
}

static __always_inline bool is_32_bit(const struct saved_registers *saved)
{
	return (__u16)saved->cs == USER32_CS;
}

/* A compat system call has its own numbers and registers. 64-bit code makes one with `int $0x80`.
 */
static __always_inline bool is_32_bit_syscall(struct task_struct *task,
					      const struct saved_registers *saved)
{
	return task->thread_info.status & TS_COMPAT || is_32_bit(saved);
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

static __always_inline void load_call_arguments(__u64 *to, const struct saved_registers *saved)
{
#pragma unroll
	for (int number = 0; number < 8; number++)
		to[number] = READ_REGISTER(saved, x[number]);
}

static __always_inline void load_syscall_arguments(__u64 *to, const struct saved_registers *saved)
{
	load_call_arguments(to, saved);
	to[0] = READ_REGISTER(saved, orig_x0);
}

static __always_inline __u64 call_result(const struct saved_registers *saved)
{
	return READ_REGISTER(saved, x[0]);
}

static __always_inline bool is_in_user_mode(const struct saved_registers *saved)
{
	return !(READ_REGISTER(saved, pstate) & PSR_MODE_BITS);
}

static __always_inline bool is_32_bit(const struct saved_registers *saved)
{
	return saved->pstate & PSR_MODE32_BIT;
}

static __always_inline bool is_32_bit_syscall(__attribute__((unused)) struct task_struct *task,
					      const struct saved_registers *saved)
{
	return is_32_bit(saved);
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
