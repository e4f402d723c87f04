/* Runs on each CPU's clock tick. */
#pragma once

#include "bpf/recorder/untraced_switch.bpf.h"

#define MOST_RULES_FETCHED 64

/* Between ticks the target empties the CPU's caches, and a walk would wait for one frame's rule
 * after another. The last tick's frames, which are mostly still in the record, are much the same,
 * and loads for those can all be under way at once. */
__noinline int fetch_likely_rules(const struct scratch *scratch)
{
	struct pc_cache *cache = this_cpus_pc_cache();
	const struct walked_stack *stack;
	__u32 generation;
	__u64 count;

	if (!scratch || !cache)
		return 0;
	stack = &scratch->record.stack;
	generation = stack->generation;
	count = scratch->last_tick_frames;
#pragma nounroll
	for (__u32 index = 0; index < MOST_RULES_FETCHED && index < opaque(count); index++)
		prefetch(pc_cache_entry(cache, pc_cache_key(generation, stack->frames[index])));
	return 0;
}

/* A tick falls anywhere, so the stack cache would seldom have its stack. */
__noinline int walk_or_defer(struct scratch *scratch)
{
	if (!scratch || !start_cursor(scratch))
		return 0;
	fetch_likely_rules(scratch);
	walk_user_stack(&scratch->walker, &scratch->record.stack);
	scratch->last_tick_frames =
		scratch->record.stack.kernel_count + scratch->record.stack.user_count;
	if (scratch->record.stack.status == UNWIND_DEFERRED)
		copy_own_stack(scratch);
	return 0;
}

SEC("perf_event")
int on_tick(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = watched_state(task);
	bool has_registers = true;
	struct scratch *scratch;

	if (!state)
		return 0;
	scratch = start_cpu_record(RECORD_SAMPLE, state->thread);
	if (!scratch)
		return 0;
	if (lacks_switch_in(scratch, state)) {
		send_untraced_switch_in(state->thread, tick_clock(context));
		scratch->running_thread = state->thread;
	}
	if (is_in_user_mode(context)) {
		copy_sampled_registers(context, task, &scratch->registers);
	} else {
		add_kernel_stack(context, &scratch->record.stack);
		has_registers = load_task_registers(scratch, task);
	}
	if (has_registers && locate_user_stack(scratch, task, state))
		walk_or_defer(scratch);
	if (state->report_owed || !send_cpu_record(scratch, 0))
		count_lost(LOST_SAMPLE);
	/* Zero keeps the sample out of the perf ring, which carries only mapping records. */
	return 0;
}
