/* Reports to user space the processes for which perf event inheritance does not keep the
 * uprobes. */
#pragma once

#include "bpf/script/state.bpf.h"

/* Of struct unprobed_process. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} unprobed_processes SEC(".maps");

static __always_inline void report_unprobed(struct task_struct *task, enum unprobed_reason reason)
{
	struct unprobed_process process = { visible_id(address_of(task)), reason };

	if (bpf_ringbuf_output(&unprobed_processes, &process, sizeof(process), 0))
		__sync_fetch_and_add(&routine_state.processes_unprobed, 1);
}

static __always_inline struct perf_event_context *software_events_of(struct task_struct *task)
{
	struct task_struct___two_contexts *older = (void *)task;

	if (bpf_core_field_exists(task->perf_event_ctxp))
		return BPF_CORE_READ(task, perf_event_ctxp);
	return BPF_CORE_READ(older, perf_event_ctxp[1]);
}

/* Only a main thread gets an anchor event. A task created by another thread, or before the anchor
 * exists, may swap perf contexts with its relatives until every process so far has one. */
static __always_inline void note_new_task(struct task_struct *task, struct selected_task *selection)
{
	struct task_struct *creator = bpf_get_current_task_btf();
	const struct selected_task *process = selection_of(creator->group_leader);
	bool is_process = task->pid == task->tgid;

	if (is_process && process && process->has_late_events) {
		selection->has_late_events = true;
		report_unprobed(task, UNPROBED_DESCENDANT);
	}
	if (!script_settings.report_new_processes)
		return;
	if (is_process) {
		selection->serial = __sync_fetch_and_add(&routine_state.processes_created, 1) + 1;
		report_unprobed(task, UNPROBED_NEW);
	}
	if ((process && process->serial > routine_state.processes_anchored) ||
	    (is_process && creator->pid != creator->tgid))
		routine_state.last_exposed = routine_state.processes_created;
}

/* An exec that makes a process non-dumpable, as set-user-ID does, removes its perf events. */
static __always_inline void note_exec(struct task_struct *task, struct selected_task *selection)
{
	if (!script_settings.report_lost_events || software_events_of(task))
		return;
	selection->has_late_events = true;
	report_unprobed(task, UNPROBED_AFTER_EXEC);
}

/* A task that has swapped perf contexts frees the other task's on exit, and with it the
 * breakpoints. */
static __always_inline void note_exit(void)
{
	if (script_settings.needs_anchors &&
	    routine_state.last_exposed > routine_state.processes_anchored)
		__sync_fetch_and_add(&routine_state.exposed_exits, 1);
}
