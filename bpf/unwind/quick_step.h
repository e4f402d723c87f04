/* The commonest kind of frame step, with its rule packed in one word and no call. In the kernel a
 * call costs more than the step. It gives what unwind_step() gives. */
#pragma once

#include "bpf/unwind/window.h"

/* Distances are in words. Saved registers count down from the CFA, and 0 is unchanged. */
union packed_rule {
	struct {
		__u16 cfa_words;
		__u8 return_words;
		__u8 fp_words;
		__u8 spare_words;
		/* The maximum of those three. */
		__u8 deepest_words;
		/* The rule's number * PACKED_KINDS + an enum packed_kind. */
		__u16 number_and_kind;
	};
	__u64 word;
};

enum packed_kind {
	/* Only unwind_step() can follow it. */
	PACKED_SLOW,
	PACKED_ROOT,
	PACKED_FROM_SP,
	PACKED_FROM_FP,
	PACKED_KINDS,
};

_Static_assert(UNWIND_MAX_RULES *PACKED_KINDS <= 1 << 16, "a rule's number must fit");

/* The part of a cursor that quick steps change, small enough to stay in registers. */
struct quick_cursor {
	__u64 lookup_pc;
	__u64 sp;
	__u64 fp;
};

SHARED_INLINE bool pack_location(const struct unwind_location *location, __u8 *words,
				 __u8 *deepest_words)
{
	__u32 below = -(__u32)location->offset;

	*words = location->kind == LOCATION_AT_CFA ? below / sizeof(__u64) : 0;
	if (*words > *deepest_words)
		*deepest_words = *words;
	return location->kind == LOCATION_UNCHANGED || (*words && *words * sizeof(__u64) == below);
}

SHARED_INLINE union packed_rule pack_rule(__u32 number, const struct unwind_rule *rule)
{
	union packed_rule packed = {
		.cfa_words = (__u32)rule->cfa_offset / sizeof(__u64),
		.number_and_kind = number * PACKED_KINDS,
	};

	if (rule->kind == RULE_ROOT)
		packed.number_and_kind += PACKED_ROOT;
	if (rule->kind != RULE_OFFSET ||
	    packed.cfa_words * sizeof(__u64) != (__u32)rule->cfa_offset ||
	    rule->return_address.kind != LOCATION_AT_CFA ||
	    !pack_location(&rule->return_address, &packed.return_words, &packed.deepest_words) ||
	    !pack_location(&rule->frame_pointer, &packed.fp_words, &packed.deepest_words) ||
	    !pack_location(&rule->spare, &packed.spare_words, &packed.deepest_words))
		return packed;
	if (rule->cfa_register == UNWIND_SP)
		packed.number_and_kind += PACKED_FROM_SP;
	if (rule->cfa_register == UNWIND_FP)
		packed.number_and_kind += PACKED_FROM_FP;
	return packed;
}

/* Returns false if the cursor is not one from which quick steps can start. */
SHARED_INLINE bool quick_cursor_start(struct quick_cursor *quick,
				      const struct unwind_cursor *cursor)
{
	const __u32 needed = 1U << UNWIND_SP | 1U << UNWIND_FP;

	quick->lookup_pc = unwind_lookup_pc(cursor);
	quick->sp = cursor->registers[UNWIND_SP];
	quick->fp = cursor->registers[UNWIND_FP];
	return !cursor->chained && (cursor->known & needed) == needed;
}

/* Returns false, having changed nothing, unless this is a plain step within the window. */
SHARED_INLINE bool unwind_step_quickly(struct quick_cursor *quick, struct unwind_cursor *cursor,
				       union packed_rule rule, const struct unwind_memory *window)
{
	enum packed_kind kind = rule.number_and_kind % PACKED_KINDS;
	__u64 cfa =
		(kind == PACKED_FROM_SP ? quick->sp : quick->fp) + rule.cfa_words * sizeof(__u64);
	__u64 top = cfa - window->start;
	__u64 pc;

	if (kind < PACKED_FROM_SP || cfa % sizeof(__u64) || cfa == quick->sp ||
	    top > window->length || top < rule.deepest_words * sizeof(__u64))
		return false;
	pc = window_word(window, top - rule.return_words * sizeof(__u64)) & cursor->code_mask;
	if (!pc)
		return false;
	if (rule.fp_words)
		quick->fp = window_word(window, top - rule.fp_words * sizeof(__u64));
	if (rule.spare_words) {
		cursor->registers[UNWIND_SPARE_REGISTER] =
			window_word(window, top - rule.spare_words * sizeof(__u64));
		cursor->known |= 1U << UNWIND_SPARE_REGISTER;
	}
	quick->sp = cfa;
	quick->lookup_pc = pc - 1;
	return true;
}

/* Call after one or more steps. */
SHARED_INLINE void quick_cursor_finish(const struct quick_cursor *quick,
				       struct unwind_cursor *cursor)
{
	cursor->registers[UNWIND_SP] = quick->sp;
	cursor->registers[UNWIND_FP] = quick->fp;
	cursor->known &= 1U << UNWIND_SP | 1U << UNWIND_FP | 1U << UNWIND_SPARE_REGISTER |
			 UNWIND_SCRATCH_REGISTERS;
	cursor->pc = quick->lookup_pc + 1;
	cursor->after_call = 1;
}
