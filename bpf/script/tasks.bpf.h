/* Selects tasks for process.* probes, and runs their begin and end handlers: each once, in order.
 *
 * A task's phase decides whether the iterator, its creation or its exit runs its begin. */
#pragma once

#include "bpf/script/inheritance.bpf.h"
#include "bpf/unwind/lookup.bpf.h"

/* For target_set_pid(). */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, __u32);
	__type(value, bool);
} target_pids SEC(".maps");

SCRIPT_ROUTINE int is_target_pid(__u64 pid)
{
	__u32 key = pid;

	return key == pid && bpf_map_lookup_elem(&target_pids, &key);
}

static __always_inline bool change_phase(struct selected_task *selection, enum task_phase from,
					 enum task_phase to)
{
	return __sync_val_compare_and_swap(&selection->phase, from, to) == from;
}

static __always_inline struct selected_task *store_selection(struct task_struct *task,
							     __u32 process_selectors)
{
	struct selected_task *selection =
		bpf_task_storage_get(&selected_tasks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* Another CPU may have stored one first. */
	if (!selection)
		selection = selection_of(task);
	if (selection)
		selection->process_selectors = process_selectors;
	else
		__sync_fetch_and_add(&routine_state.tasks_lost, 1);
	return selection;
}

static __always_inline __u32 process_selectors_of(struct task_struct *task)
{
	struct selected_task *selection = selection_of(task);

	if (!selection || !selection->process_selectors)
		selection = selection_of(task->group_leader);
	return selection ? selection->process_selectors : 0;
}

/* Returns NULL for a task that is not selected. */
static __always_inline struct selected_task *select_task(struct task_struct *task, __u32 selectors)
{
	if (!routine_state.armed || task->flags & PF_KTHREAD)
		return NULL;
	if (script_settings.select_all && visible_id(address_of(task)))
		selectors |= SELECT_TARGET;
	return selectors ? store_selection(task, selectors) : NULL;
}

/* Returns the bits of the paths that name the task's executable. */
__noinline int match_executable(__u64 task_address)
{
	__u64 inode =
		(__u64)BPF_CORE_READ((struct task_struct *)task_address, mm, exe_file, f_inode);
	__u32 matched = 0;

	for (int bit = FIRST_NAMED_SELECTOR; bit < SELECTOR_COUNT; bit++) {
		if (script_settings.path_selectors >> bit & 1)
			matched |= (__u32)step_if_not_above(
				(routine_state.inodes[bit] ^ inode) >> 1, 0, 1U << bit);
	}
	return (int)matched;
}

/* Fixes the task's selectors from its begin to its end. */
__noinline int describe_image(__u64 task_address, struct selected_task *selection, __u64 is_old)
{
	__u64 ids = script_settings.needs_ids ? visible_ids(task_address) : 0;
	__u32 pid = ids >> 32;
	__u32 tid = ids;
	bool present = true;
	__u32 selectors;

	if (!selection)
		return 0;
	selectors = selection->process_selectors | (selection->selectors & SELECT_THREAD);
	if (is_old && bpf_map_lookup_elem(&chosen_threads, &tid))
		selectors |= SELECT_THREAD;
	if (script_settings.path_selectors)
		selectors |= match_executable(task_address);
	selection->selectors = selectors;
	selection->ids = ids;
	selection->mm = (__u64)BPF_CORE_READ((struct task_struct *)task_address, mm);
	if (script_settings.keep_target_pids && selectors & SELECT_TARGET &&
	    bpf_map_update_elem(&target_pids, &pid, &present, BPF_ANY))
		__sync_fetch_and_add(&routine_state.tasks_lost, 1);
	return 0;
}

struct task_event {
	void *context;
	struct task_struct *task;
	struct selected_task *selection;
	struct script_event event;
};

static __always_inline void run_handlers(struct task_event *on, bool is_end, bool is_thread)
{
	on->event.subject = address_of(on->task);
	on->event.values[VALUE_IDS] = on->selection->ids;
#pragma nounroll
	for (__u32 index = 0; index < MAX_LIFECYCLE_SITES; index++) {
		const volatile struct lifecycle_site *site = &script_settings.lifecycle[index];

		if (index >= script_settings.lifecycle_count)
			break;
		if (site->is_end != is_end || site->is_thread != is_thread ||
		    site->selectors & ~on->selection->selectors)
			continue;
		on->event.site = site->site;
		script_run(on->context, &on->event);
	}
}

/* Returns false if the task's begin handlers have run or are running. */
static __always_inline bool run_begin(struct task_event *on, bool is_old)
{
	if (!change_phase(on->selection, PHASE_NEW, PHASE_BEGINNING))
		return false;
	describe_image(address_of(on->task), on->selection, is_old);
	run_handlers(on, false, on->task->pid != on->task->tgid);
	return true;
}

static __always_inline void run_exit(struct task_event *on, bool is_last)
{
	__u32 pid = on->selection->ids >> 32;

	run_handlers(on, true, !is_last);
	if (is_last && script_settings.keep_target_pids)
		bpf_map_delete_elem(&target_pids, &pid);
}

/* Runs after the tracepoints are attached, so a task is either listed here or seen created. */
SCRIPT_ROUTINE int enter_found_task(struct bpf_iter__task *context)
{
	struct task_event on = { .context = context, .task = context->task };
	__u32 phase;

	if (!on.task || on.task->flags & PF_EXITING)
		return 0;
	on.selection = select_task(on.task, process_selectors_of(on.task));
	if (!on.selection || !run_begin(&on, true))
		return 0;
	phase = __sync_val_compare_and_swap(&on.selection->phase, PHASE_BEGINNING, PHASE_BEGUN);
	if (phase != PHASE_BEGINNING)
		run_exit(&on, phase == PHASE_PROCESS_END_PENDING);
	/* A byte for each task lets the reader keep up with the handlers' output. */
	bpf_seq_write(context->meta->seq, &phase, 1);
	return 0;
}

SCRIPT_ROUTINE int enter_new_task(__u64 *arguments)
{
	struct task_event on = { .context = arguments, .task = (void *)arguments[0] };
	__u32 selectors = process_selectors_of(bpf_get_current_task_btf());

	if (!(arguments[1] & CLONE_THREAD))
		selectors &= script_settings.follow_children ? SELECT_TARGET : 0;
	on.selection = select_task(on.task, selectors);
	if (on.selection && selectors & SELECT_TARGET)
		note_new_task(on.task, on.selection);
	if (on.selection && run_begin(&on, false))
		on.selection->phase = PHASE_BEGUN;
	return 0;
}

/* An exec renames the task after its point of no return, while the old name can still be read. */
SCRIPT_ROUTINE int enter_rename(__u64 *arguments)
{
	struct task_event on = { .context = arguments, .task = bpf_get_current_task_btf() };

	on.selection = selection_of(on.task);
	if (on.selection && on.selection->mm != address_of(on.task->mm) &&
	    change_phase(on.selection, PHASE_BEGUN, PHASE_ENDED))
		run_handlers(&on, true, false);
	return 0;
}

SCRIPT_ROUTINE int enter_exec(__u64 *arguments)
{
	struct task_event on = { .context = arguments, .task = (void *)arguments[0] };

	on.selection = select_task(on.task, process_selectors_of(on.task));
	if (!on.selection)
		return 0;
	if (on.selection->process_selectors & SELECT_TARGET)
		note_exec(on.task, on.selection);
	/* The iterator found it in the middle of this exec. */
	if (change_phase(on.selection, PHASE_BEGUN, PHASE_ENDED))
		run_handlers(&on, true, false);
	if (!change_phase(on.selection, PHASE_ENDED, PHASE_NEW))
		change_phase(on.selection, PHASE_HELD, PHASE_NEW);
	if (run_begin(&on, true))
		on.selection->phase = PHASE_BEGUN;
	else
		describe_image(address_of(on.task), on.selection, false);
	return 0;
}

/* Several threads can see that none is left alive. The leader wins if it has yet to get here, since
 * a thread that it has joined may still be exiting. */
static __always_inline bool is_last_thread(struct task_struct *task)
{
	struct task_struct *leader = task->group_leader;
	struct selected_task *process = selection_of(leader);

	if (!process)
		process = store_selection(leader, process_selectors_of(task));
	if (!process)
		return false;
	if (task->pid == task->tgid)
		__sync_lock_test_and_set(&process->leader_exited, 1);
	return !task->signal->live.counter && (process->leader_exited || leader->exit_state) &&
	       !__sync_lock_test_and_set(&process->process_ended, 1);
}

SCRIPT_ROUTINE int enter_exit(__u64 *arguments)
{
	struct task_event on = { .context = arguments, .task = (void *)arguments[0] };
	bool is_last;

	on.selection = select_task(on.task, process_selectors_of(on.task));
	if (!on.selection)
		return 0;
	note_exit();
	is_last = is_last_thread(on.task);
	if (run_begin(&on, true))
		on.selection->phase = PHASE_BEGUN;
	if (!change_phase(on.selection, PHASE_BEGINNING,
			  is_last ? PHASE_PROCESS_END_PENDING : PHASE_THREAD_END_PENDING) &&
	    change_phase(on.selection, PHASE_BEGUN, PHASE_ENDED))
		run_exit(&on, is_last);
	return 0;
}
