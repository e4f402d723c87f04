/* Runs on each CPU's clock tick. */
#pragma once

#include "bpf/abi/ticks.h"
#include "bpf/recorder/goroutine.bpf.h"
#include "bpf/recorder/side_stack.bpf.h"
#include "bpf/recorder/untraced_switch.bpf.h"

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
	if (tick_is_surplus(&scratch->until_dropped_tick, settings.surplus_tick_share)) {
		tick_choose_next_drop(&scratch->until_dropped_tick, bpf_get_prandom_u32());
		return 0;
	}
	if (is_in_user_mode(context)) {
		copy_sampled_registers(context, task, &scratch->registers);
	} else {
		add_kernel_stack(context, &scratch->record.stack);
		has_registers = load_task_registers(scratch, task);
	}
	if (has_registers && locate_user_stack(scratch, task, state)) {
		walk_or_defer(scratch);
		send_goroutine(scratch);
	}
	add_side_stack(context, call_on_tick_side, scratch, state->thread);
	if (state->report_owed || !send_cpu_record(scratch, 0))
		count_lost(LOST_SAMPLE);
	/* Zero keeps the sample out of the perf ring, which carries only mapping records. */
	return 0;
}
