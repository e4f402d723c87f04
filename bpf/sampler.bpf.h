/* Runs on each CPU's clock tick. */
#pragma once

#include "bpf/stack_record.bpf.h"

SEC("perf_event")
int on_tick(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = watched_state(task);
	struct scratch *scratch;

	if (!state)
		return 0;
	scratch = start_cpu_record(RECORD_SAMPLE, state->thread);
	if (!scratch)
		return 0;
	add_kernel_stack(context, &scratch->record.stack);
	add_user_stack(scratch, task, state);
	if (state->report_owed || !send_stack_record(scratch, 0))
		count_lost(LOST_SAMPLE);
	/* Zero keeps the sample out of the perf ring, which carries only mapping records. */
	return 0;
}
