/* Which view a task's stack is walked with. */
#pragma once

#include "bpf/task_state.bpf.h"
#include "bpf/unwind_lookup.bpf.h"

/* Spares most events a search for their view. */
static __always_inline __u32 current_generation(struct task_state *state)
{
	__u64 changes = *(volatile __u32 *)&counters.view_changes;
	__u64 known = *(volatile __u64 *)&state->changes_and_generation;

	if (known >> 32 != changes || !(__u32)known) {
		known = changes << 32 | view_generation(state->space);
		state->changes_and_generation = known;
	}
	return known;
}

/* An inherited view is of use only while its owner keeps it: a search checks the generation. */
static __always_inline struct view_name current_view(struct task_state *state)
{
	struct view_name own = { state->space, current_generation(state) };

	return own.generation ? own : state->inherited_view;
}
