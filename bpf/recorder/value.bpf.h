/* Sends a valued event with the current thread's user stack, from any kind of program. The loader
 * must create the map stack_scratch. */
#pragma once

#include "bpf/abi/value_kinds.h"
#include "bpf/recorder/send.bpf.h"
#include "bpf/stack/claimed_scratch.bpf.h"

/* Returns whether the record fitted. */
__noinline int send_with_amount(struct scratch *scratch, __s64 amount)
{
	__u64 index;

	if (!scratch)
		return false;
	index = scratch->record.stack.user_count;
	barrier_var(index);
	if (index > UNWIND_MAX_FRAMES)
		return false;
	scratch->record.stack.frames[index] = amount;
	return send_stack_record(scratch, sizeof(amount));
}

/* Does nothing for a thread that is not watched. */
static __always_inline void send_value(enum value_kind kind, __s64 amount)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = watched_state(task);
	struct claimed_scratch *slot = state ? take_scratch() : NULL;

	if (!state)
		return;
	if (!slot) {
		count_lost(LOST_VALUE);
		return;
	}
	start_record(&slot->scratch, RECORD_VALUE, state->thread, slot->producer);
	slot->scratch.record.other = kind;
	if (load_user_context(&slot->scratch, task, state))
		walk_or_defer(&slot->scratch);
	if (state->report_owed || !send_with_amount(&slot->scratch, amount))
		count_lost(LOST_VALUE);
	give_back_scratch(slot);
}
