/* Runs on each CPU's clock tick. */
#pragma once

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
