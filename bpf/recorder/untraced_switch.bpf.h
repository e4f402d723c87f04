/* Some kernels run no tracer on a switch away from certain tasks, so the next thread's switch-in is
 * never traced. Its next tick or switch-out makes up for that, with the scheduler's own time. */
#pragma once

#include "bpf/recorder/send.bpf.h"

/* For scratch.running_thread. */
#define NO_WATCHED_THREAD (~0U)

/* A thread that was found running has no switch-in to miss. After a loss its next switch says so,
 * and the time up to that is unknown anyway. */
static __always_inline bool lacks_switch_in(const struct scratch *scratch,
					    const struct task_state *state)
{
	return scratch->running_thread != state->thread && scratch->running_thread &&
	       (state->has_switched || state->creator) && !state->scheduler_record_lost &&
	       !state->report_owed;
}

/* These two read the scheduler's clock, which has no helper. They give 0 if the kernel lacks the
 * fields. The run queue's clock is up to date only during a switch. */
static __always_inline __u64 run_queue_clock(struct task_struct *task)
{
	if (!bpf_core_field_exists(struct cfs_rq, rq))
		return 0;
	return BPF_CORE_READ(task, se.cfs_rq, rq, clock);
}

/* A cpu-clock event counts by that clock, and is read just before its program runs. */
static __always_inline __u64 tick_clock(void *context)
{
	struct perf_event *event =
		BPF_CORE_READ((struct bpf_perf_event_data_kern *)address_of(context), event);
	__u64 now = 0;

	bpf_core_read(&now, sizeof(now), &event->hw.prev_count);
	return now;
}

/* For the current task. If this sends nothing, readers count the run from its first sample. The
 * timestamp errs on the late side, since `scheduler_now` is read first, so it follows the wake-up.
 */
__noinline int send_untraced_switch_in(__u32 thread, __u64 scheduler_now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct record_header record = {
		.type = RECORD_SWITCH_IN,
		.producer = bpf_get_smp_processor_id(),
		.thread = thread,
	};
	__u64 arrival;

	if (!bpf_core_field_exists(struct task_struct, sched_info))
		return 0;
	arrival = task->sched_info.last_arrival;
	if (arrival && arrival <= scheduler_now)
		cpu_queue_send_earlier(&record, sizeof(record), scheduler_now - arrival);
	return 0;
}
