/* One step from a frame to its caller. The same code runs in the kernel and on the host.
 *
 * The including file supplies the memory reader: it defines struct unwind_memory and
 *
 *	int unwind_read(struct unwind_memory *memory, __u64 address, __u64 *value);
 *
 * which returns 0 once it has stored the word at that address. */
#pragma once

#include "bpf/abi/unwind.h"
#include "bpf/unwind/go_step.h"

/* The first frame pointer of a chain must lie this close above the stack pointer. */
#define UNWIND_MAX_FRAME_BYTES (8ULL << 20)

/* The address to symbolize. A trampoline follows no call, so its pc is not adjusted. */
SHARED_INLINE __u64 unwind_frame_address(const struct unwind_cursor *cursor,
					 const struct unwind_rule *rule)
{
	if (rule->kind == RULE_SIGNAL || rule->kind == RULE_CONTEXT_ROOT)
		return cursor->pc;
	return unwind_lookup_pc(cursor);
}

SHARED_INLINE bool unwind_register(const struct unwind_cursor *cursor, __u64 number, __u64 *value)
{
	number &= UNWIND_REGISTER_COUNT - 1;
	barrier_var(number);
	*value = cursor->registers[number];
	return cursor->known >> number & 1;
}

SHARED_INLINE enum unwind_status unwind_recover(const struct unwind_cursor *cursor,
						const struct unwind_location *location, __u64 cfa,
						struct unwind_memory *memory, __u64 *value)
{
	__u64 base = cfa;

	if (location->kind == LOCATION_UNKNOWN)
		return UNWIND_BAD_RULE;
	if (location->kind != LOCATION_AT_CFA && !unwind_register(cursor, location->base, &base))
		return UNWIND_BAD_RULE;
	*value = base + location->offset;
	if (location->kind == LOCATION_IN_REGISTER)
		return UNWIND_CONTINUE;
	return unwind_read(memory, *value, value) ? UNWIND_UNREADABLE : UNWIND_CONTINUE;
}

/* Returns the register's bit if the caller's value was found. Most frames never need it, so a
 * failure ends the walk only when a later rule asks for the register. */
SHARED_INLINE __u32 unwind_restore(const struct unwind_cursor *cursor, __u32 number,
				   const struct unwind_location *location, __u64 cfa,
				   struct unwind_memory *memory, __u64 *value)
{
	*value = cursor->registers[number];
	if (location->kind == LOCATION_UNCHANGED)
		return cursor->known & 1U << number;
	if (unwind_recover(cursor, location, cfa, memory, value) != UNWIND_CONTINUE)
		return 0;
	return 1U << number;
}

SHARED_INLINE enum unwind_status unwind_find_cfa(const struct unwind_cursor *cursor,
						 const struct unwind_rule *rule,
						 struct unwind_memory *memory, __u64 *cfa)
{
#ifdef ARCH_ARM64
	/* A frame record may lie anywhere in its frame, so following one leaves the stack pointer
	 * unknown. This frame's own record shows where its CFA is. */
	if (cursor->chained && rule->frame_pointer.kind == LOCATION_AT_CFA) {
		*cfa = cursor->registers[UNWIND_FP] - rule->frame_pointer.offset;
		return UNWIND_CONTINUE;
	}
#endif
	if (!unwind_register(cursor, rule->cfa_register, cfa))
		return UNWIND_BAD_RULE;
	*cfa += rule->cfa_offset;
	if (rule->kind == RULE_PLT && (__s64)(cursor->pc & 15) >= rule->cfa_addend)
		*cfa += 8;
	if (rule->kind == RULE_INDIRECT) {
		if (unwind_read(memory, *cfa, cfa))
			return UNWIND_UNREADABLE;
		*cfa += rule->cfa_addend;
	}
	return UNWIND_CONTINUE;
}

/* A new stack may start with a return address of zero. In the middle of the thread's own stack, a
 * zero is a word that wrong unwind data led to. */
SHARED_INLINE bool unwind_may_start_stack(const struct unwind_cursor *cursor, __u64 cfa)
{
	return !cursor->chained && cursor->stack_top &&
	       (cursor->stack_top == cfa || cursor->stack_top - cfa > UNWIND_MAX_FRAME_BYTES);
}

SHARED_INLINE enum unwind_status unwind_step_cfi(struct unwind_cursor *cursor,
						 const struct unwind_rule *rule,
						 struct unwind_memory *memory)
{
	__u64 cfa = 0;
	__u64 pc = 0;
	__u64 fp = 0;
	__u64 spare = 0;
	__u32 known = 1U << UNWIND_SP | (cursor->known & UNWIND_SCRATCH_REGISTERS);
	enum unwind_status status = unwind_find_cfa(cursor, rule, memory, &cfa);

	if (status != UNWIND_CONTINUE)
		return status;
	status = unwind_recover(cursor, &rule->return_address, cfa, memory, &pc);
	if (status != UNWIND_CONTINUE)
		return status;
	pc &= cursor->code_mask;
	if (!pc)
		return unwind_may_start_stack(cursor, cfa) ? UNWIND_ROOT : UNWIND_UNMAPPED;
	if (pc == cursor->pc && cfa == cursor->registers[UNWIND_SP])
		return UNWIND_BAD_RULE;
	known |= unwind_restore(cursor, UNWIND_FP, &rule->frame_pointer, cfa, memory, &fp);
	known |= unwind_restore(cursor, UNWIND_SPARE_REGISTER, &rule->spare, cfa, memory, &spare);

	cursor->registers[UNWIND_SP] = cfa;
	cursor->registers[UNWIND_FP] = fp;
	cursor->registers[UNWIND_SPARE_REGISTER] = spare;
	cursor->pc = pc;
	cursor->known = known;
	cursor->after_call = 1;
	cursor->chained = 0;
	return UNWIND_CONTINUE;
}

/* Code without CFI may use the frame pointer's register for anything, so the value must look
 * like a frame; once on a chain it may lead to another stack. A zero proves no root. */
SHARED_INLINE enum unwind_status unwind_step_frame_pointer(struct unwind_cursor *cursor,
							   struct unwind_memory *memory)
{
	__u64 fp = 0;
	__u64 caller_fp = 0;
	__u64 pc = 0;

	if (!unwind_register(cursor, UNWIND_FP, &fp) || fp % sizeof(fp))
		return UNWIND_NO_CFI;
	if (!cursor->chained && fp - cursor->registers[UNWIND_SP] > UNWIND_MAX_FRAME_BYTES)
		return UNWIND_NO_CFI;
	if (unwind_read(memory, fp, &caller_fp) || unwind_read(memory, fp + 8, &pc))
		return UNWIND_NO_CFI;
	if (!pc || caller_fp == fp)
		return UNWIND_NO_CFI;

	cursor->registers[UNWIND_SP] = fp + 16;
	cursor->registers[UNWIND_FP] = caller_fp;
	cursor->pc = pc & cursor->code_mask;
	cursor->known = 1U << UNWIND_SP | 1U << UNWIND_FP;
	cursor->after_call = 1;
	cursor->chained = 1;
	return UNWIND_CONTINUE;
}

#ifdef ARCH_ARM64
/* A link register that points out of the vdso is the return address. If the frame record does not
 * hold it, this function has pushed none. Returns whether it stepped. */
SHARED_INLINE bool unwind_step_vdso_leaf(struct unwind_cursor *cursor, struct unwind_memory *memory)
{
	const __u64 vdso_bytes = 8192;
	__u64 link = cursor->registers[UNWIND_LINK_REGISTER] & cursor->code_mask;
	__u64 recorded = 0;

	if (cursor->after_call || link - cursor->pc + vdso_bytes < 2 * vdso_bytes)
		return false;
	unwind_read(memory, cursor->registers[UNWIND_FP] + 8, &recorded);
	if ((recorded & cursor->code_mask) == link)
		return false;
	cursor->pc = link;
	cursor->known &= 1U << UNWIND_SP | 1U << UNWIND_FP;
	cursor->after_call = 1;
	cursor->chained = 1;
	return true;
}
#endif

/* The kernel saved every register of the interrupted frame in the signal's context. */
SHARED_INLINE enum unwind_status unwind_step_signal(struct unwind_cursor *cursor,
						    struct unwind_memory *memory)
{
	__u64 saved = cursor->registers[UNWIND_SP] + UNWIND_SIGNAL_REGISTERS_OFFSET;
	int failed = unwind_read(memory, saved + UNWIND_SIGNAL_PC_SLOT * 8ULL, &cursor->pc);

	for (__u32 number = 0; number < UNWIND_REGISTER_COUNT; number++) {
		__u64 slot = saved + unwind_signal_slot(number) * 8ULL;

		failed |= unwind_read(memory, slot, &cursor->registers[number]);
	}
	cursor->known = ~0U;
	cursor->after_call = 0;
	cursor->chained = 0;
	return failed ? UNWIND_UNREADABLE : UNWIND_CONTINUE;
}

/* Moves the cursor to the caller and returns UNWIND_CONTINUE, or says why there is none. */
SHARED_INLINE enum unwind_status unwind_step(struct unwind_cursor *cursor,
					     const struct unwind_rule *rule,
					     struct unwind_memory *memory)
{
#ifdef ARCH_ARM64
	if (rule->kind == RULE_VDSO && unwind_step_vdso_leaf(cursor, memory))
		return UNWIND_CONTINUE;
#endif
	switch (rule->kind) {
	case RULE_VDSO:
	case RULE_FRAME_POINTER:
		return unwind_step_frame_pointer(cursor, memory);
	case RULE_ROOT:
	case RULE_CONTEXT_ROOT:
		return UNWIND_ROOT;
	case RULE_SIGNAL:
		return unwind_step_signal(cursor, memory);
	case RULE_UNSUPPORTED:
		return UNWIND_BAD_RULE;
	case RULE_UNDERIVED:
		return UNWIND_NO_CFI;
	case RULE_GO:
		return go_step(cursor, rule, memory);
	case RULE_CLONE:
		if (!cursor->registers[UNWIND_RESULT_REGISTER])
			return UNWIND_ROOT;
		break;
	default:
		break;
	}
	return unwind_step_cfi(cursor, rule, memory);
}
