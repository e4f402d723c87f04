/* The steps through the few functions of Go's runtime that move between a goroutine's stack and its
 * thread's system stack. All other Go code has plain rules. Include it through step.h.
 *
 * The runtime's names are kept: a g is a goroutine, an m is a thread, m.g0 stands for the system
 * stack, m.curg is the goroutine that runs, and g.sched is where a g was left. */
#pragma once

#include "bpf/abi/unwind.h"

/* These offsets are the same in every version; the rule has the others. */
enum {
	GO_STACK_LO = 0,
	GO_STACK_HI = 8,
	GO_G_M = 48,
	GO_SCHED_SP = 56,
	GO_SCHED_PC = 64,
	GO_M_G0 = 0,
#ifdef ARCH_X86_64
	GO_G_REGISTER = 14,
	/* Where cgocallback keeps the previous g0.sched.sp, from its stack pointer. */
	GO_CALLBACK_SAVED_SP = 0,
#else
	GO_G_REGISTER = 28,
	GO_CALLBACK_SAVED_SP = 16,
#endif
};

/* 0 if it is unreadable. */
SHARED_INLINE __u64 go_word(struct unwind_memory *memory, __u64 address)
{
	__u64 word = 0;

	unwind_read(memory, address, &word);
	return word;
}

/* The thread's m, or 0. C code may reuse g's register, but then g is in thread-local storage. */
SHARED_INLINE __u64 go_find_m(const struct unwind_cursor *cursor, const struct go_rule *go,
			      struct unwind_memory *memory)
{
	__u64 g = go->tls_offset ? go_word(memory, cursor->thread_pointer + go->tls_offset) : 0;
	__u64 m = go_word(memory, (g ? g : cursor->registers[GO_G_REGISTER]) + GO_G_M);

	return go_word(memory, go_word(memory, m + GO_M_G0) + GO_G_M) == m ? m : 0;
}

SHARED_INLINE enum unwind_status go_enter_caller(struct unwind_cursor *cursor, __u64 pc, __u64 sp)
{
	cursor->registers[UNWIND_SP] = sp;
	cursor->pc = pc & cursor->code_mask;
	cursor->known &= 1U << UNWIND_SP | 1U << UNWIND_FP;
	cursor->after_call = 1;
	cursor->chained = 0;
	return pc ? UNWIND_CONTINUE : UNWIND_UNREADABLE;
}

/* Leaves the frame whose stack pointer is `sp`. */
SHARED_INLINE enum unwind_status go_leave_frame(struct unwind_cursor *cursor,
						const struct unwind_rule *rule,
						struct unwind_memory *memory, __u64 sp)
{
	__u64 cfa = sp + rule->cfa_offset;

#ifdef ARCH_X86_64
	if (rule->cfa_offset > CALL_PUSHES_BYTES)
		cursor->registers[UNWIND_FP] = go_word(memory, cfa - 16);
	return go_enter_caller(cursor, go_word(memory, cfa - 8), cfa);
#else
	if (!rule->cfa_offset && !(cursor->known >> UNWIND_LINK_REGISTER & 1))
		return UNWIND_BAD_RULE;
	if (!rule->cfa_offset)
		return go_enter_caller(cursor, cursor->registers[UNWIND_LINK_REGISTER], cfa);
	cursor->registers[UNWIND_FP] = go_word(memory, sp - 8);
	return go_enter_caller(cursor, go_word(memory, sp), cfa);
#endif
}

SHARED_INLINE void go_set_link(struct unwind_cursor *cursor, struct unwind_memory *memory,
			       __u64 address)
{
#ifdef ARCH_ARM64
	cursor->registers[UNWIND_LINK_REGISTER] = go_word(memory, address);
	cursor->known |= 1U << UNWIND_LINK_REGISTER;
#else
	(void)cursor, (void)memory, (void)address;
#endif
}

/* A signal handler made this frame look called. On arm64 it pushed the link register first. */
SHARED_INLINE enum unwind_status go_leave_injected(struct unwind_cursor *cursor,
						   const struct unwind_rule *rule,
						   struct unwind_memory *memory)
{
	enum unwind_status status =
		go_leave_frame(cursor, rule, memory, cursor->registers[UNWIND_SP]);

	cursor->after_call = 0;
	go_set_link(cursor, memory, cursor->registers[UNWIND_SP]);
	cursor->registers[UNWIND_SP] += CALL_PUSHES_BYTES ? 0 : 16;
	return status;
}

/* asmcgocall keeps the g and a depth in its stack, which a callback may have moved. With no g, it
 * was on the system stack already, and keeps its stack pointer. */
SHARED_INLINE __u64 go_sp_before_c_call(const struct go_rule *go, struct unwind_memory *memory,
					__u64 sp)
{
	__u64 g = go_word(memory, sp + go->cgo_g_slot);
	__u64 depth = go_word(memory, sp + go->cgo_depth_slot);

	return g ? go_word(memory, g + GO_STACK_HI) - depth : depth;
}

/* A callback's C callers are on the system stack. Nested callbacks are a list there. */
SHARED_INLINE __u64 go_sp_before_callback(struct unwind_cursor *cursor,
					  struct unwind_memory *memory, __u64 system_sp,
					  bool on_goroutine)
{
	__u64 innermost = cursor->go_callback_sp ? cursor->go_callback_sp : system_sp;

	if (!on_goroutine && cursor->registers[UNWIND_SP] != innermost)
		return cursor->registers[UNWIND_SP];
	cursor->go_callback_sp = go_word(memory, innermost + GO_CALLBACK_SAVED_SP);
	return innermost;
}

/* For the roles that depend on which stack the frame is on. */
SHARED_INLINE enum unwind_status go_step_switch(struct unwind_cursor *cursor,
						const struct unwind_rule *rule,
						struct unwind_memory *memory)
{
	const struct go_rule *go = &rule->go;
	__u64 m = go_find_m(cursor, go, memory);
	__u64 sp = cursor->registers[UNWIND_SP];
	enum unwind_status status;
	bool on_goroutine;
	__u64 system_sp;
	__u64 g;

	if (!m)
		return UNWIND_UNREADABLE;
	system_sp = go_word(memory, go_word(memory, m + GO_M_G0) + GO_SCHED_SP);
	g = go_word(memory, m + go->m_curg);
	on_goroutine =
		sp < go_word(memory, g + GO_STACK_HI) && sp >= go_word(memory, g + GO_STACK_LO);
	if (go->role == GO_CGOCALLBACK) {
		sp = go_sp_before_callback(cursor, memory, system_sp, on_goroutine);
	} else if (go->role == GO_GOGO) {
		if (on_goroutine)
			return UNWIND_BAD_RULE;
	} else if (on_goroutine) {
		/* Before the switch, or after the switch back. */
	} else if (go->role == GO_MCALL) {
		return UNWIND_ROOT;
	} else if (go->role == GO_ASMCGOCALL && cursor->after_call) {
		sp = go_sp_before_c_call(go, memory, sp);
	} else if (system_sp - sp > go->pushed_bytes) {
		/* Called on the system stack, where only asmcgocall moves the stack pointer. */
		if (go->role == GO_ASMCGOCALL)
			return UNWIND_BAD_RULE;
	} else if (go->role == GO_MORESTACK) {
		/* A preemption enters the scheduler from here, and never returns. */
		if (!g || cursor->go_has_rescheduled)
			return UNWIND_ROOT;
		cursor->registers[UNWIND_FP] = go_word(memory, g + go->sched_bp);
		status = go_enter_caller(cursor, go_word(memory, g + GO_SCHED_PC),
					 go_word(memory, g + GO_SCHED_SP));
		go_set_link(cursor, memory, g + go->sched_bp - 8);
		return status;
	} else {
		sp = go_word(memory, g + GO_SCHED_SP);
	}
	return go_leave_frame(cursor, rule, memory, sp);
}

/* Whether the walk ends at this frame, whatever memory holds. */
SHARED_INLINE bool go_is_root(const struct unwind_cursor *cursor, const struct go_rule *go)
{
	return go->role == GO_GOEXIT || (go->role == GO_MCALL && cursor->after_call);
}

SHARED_INLINE enum unwind_status
go_step(struct unwind_cursor *cursor, const struct unwind_rule *rule, struct unwind_memory *memory)
{
	if (go_is_root(cursor, &rule->go))
		return UNWIND_ROOT;
	if (rule->go.role == GO_INJECTED)
		return go_leave_injected(cursor, rule, memory);
	if (rule->go.role != GO_EXECUTE)
		return go_step_switch(cursor, rule, memory);
	cursor->go_has_rescheduled = 1;
	return go_leave_frame(cursor, rule, memory, cursor->registers[UNWIND_SP]);
}
