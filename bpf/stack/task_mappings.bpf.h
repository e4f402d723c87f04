/* Which mapping table a task's stack is walked with. */
#pragma once

#include "bpf/transport/task_state.bpf.h"
#include "bpf/unwind/lookup.bpf.h"

/* Cached in the task's state, which spares most events a hash lookup. */
static __always_inline __u32 current_generation(struct task_state *state)
{
	__u64 changes = *(volatile __u32 *)&counters.mapping_changes;
	__u64 known = *(volatile __u64 *)&state->changes_and_generation;

	if (known >> 32 != changes || !(__u32)known) {
		known = changes << 32 | mappings_generation(state->space);
		state->changes_and_generation = known;
	}
	return known;
}

/* An inherited mapping table is of use only while its owner keeps it: a search checks the
 * generation. */
static __always_inline struct mapping_table_id current_mappings(struct task_state *state)
{
	struct mapping_table_id own = { state->space, current_generation(state) };

	return own.generation ? own : state->inherited_mappings;
}
