/* Which tasks are followed, which of those are watched, and describing them to user space.
 *
 * Every thread of a target is followed, because its forks and wake-ups matter. A followed thread
 * is watched, which is to say sampled and traced, unless a filter leaves it out. */
#pragma once

#include "bpf/transport/ring.bpf.h"

#define MAX_CGROUP_DEPTH 64

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_state);
} task_states SEC(".maps");

/* Thread ids from -t. Read only for tasks that exist at the start, before ids can be reused. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CHOSEN_THREADS);
	__type(key, __u32);
	__type(value, bool);
} chosen_threads SEC(".maps");

static __always_inline struct task_state *state_of(struct task_struct *task)
{
	/* Most tasks have no storage at all, and the helper costs more than this load. */
	return task->bpf_storage ? bpf_task_storage_get(&task_states, task, 0, 0) : NULL;
}

static __always_inline __u32 next_serial(void)
{
	return __sync_fetch_and_add(&counters.last_serial, 1) + 1;
}

/* A task's id in the recorder's PID namespace, or 0 if it has none there. Tasks are passed to
 * global functions by address: before Linux 6.8 they cannot take kernel pointers. */
__noinline int visible_id(__u64 task_address)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task_address, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);
	__u64 numbers = (__u64)&pid->numbers;

	for (__u32 level = 0; level <= MAX_PID_NS_LEVEL && level <= opaque(deepest); level++) {
		struct upid *number =
			(void *)(numbers + (__u64)level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* A task's id in its own PID namespace. */
static __always_inline __u32 inner_id(__u64 task_address)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task_address, thread_pid);
	__u64 offset = (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	return BPF_CORE_READ((struct upid *)((__u64)&pid->numbers + offset), nr);
}

static __always_inline __u64 leader_address(__u64 task_address)
{
	return (__u64)BPF_CORE_READ((struct task_struct *)task_address, group_leader);
}

/* The verifier would treat a plain cast as a pointer still. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

__noinline int is_under_target_cgroup(__u64 task_address)
{
	struct cgroup *cgroup =
		BPF_CORE_READ((struct task_struct *)task_address, cgroups, dfl_cgrp);

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* Returns whether the task has entered or left the target cgroup. */
static __always_inline bool update_cgroup(struct task_struct *task, struct task_state *state)
{
	bool was_in_cgroup = state->in_cgroup;
	__u64 cgroup_id;

	if (!settings.cgroup_id)
		return false;
	cgroup_id = task->cgroups->dfl_cgrp->kn->id;
	if (cgroup_id == state->cgroup_id || task->flags & PF_EXITING)
		return false;
	state->cgroup_id = cgroup_id;
	state->in_cgroup = is_under_target_cgroup(address_of(task));
	return state->in_cgroup != was_in_cgroup;
}

static __always_inline bool is_watched(const struct task_state *state)
{
	if (settings.cgroup_id && !state->in_cgroup)
		return false;
	return !settings.filter_threads || state->chosen_by_id || state->chosen_by_name;
}

/* `is_frozen` is for the freezer of cgroup v2, which has no state of its own. The kernel also sets
 * it in a parent that waits for its vfork child, but that sleep is uninterruptible. */
static __always_inline enum run_state classify_kernel_state(__u32 kernel_state, bool is_frozen)
{
	if (kernel_state == TASK_RUNNING || kernel_state & TASK_WAKING)
		return RUN_STATE_RUNNABLE;
	if (kernel_state & TASK_DEAD)
		return RUN_STATE_DEAD;
	if ((is_frozen && !(kernel_state & TASK_UNINTERRUPTIBLE)) ||
	    kernel_state & (TASK_STOPPED_BIT | TASK_TRACED_BIT | TASK_FROZEN))
		return RUN_STATE_STOPPED;
	/* PREEMPT_RT sleeps where other kernels spin. */
	if (kernel_state & TASK_RTLOCK_WAIT ||
	    (kernel_state & TASK_UNINTERRUPTIBLE && !(kernel_state & TASK_NOLOAD)))
		return RUN_STATE_UNINTERRUPTIBLE;
	return RUN_STATE_SLEEPING;
}

/* Returns an enum run_state. */
__noinline int current_run_state(__u64 task_address)
{
	struct task_struct *task = (void *)task_address;

	/* The field's width differs between kernels. */
	if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return RUN_STATE_RUNNING;
	return classify_kernel_state(BPF_CORE_READ(task, __state),
				     bpf_core_field_exists(task->frozen) &&
					     BPF_CORE_READ_BITFIELD_PROBED(task, frozen));
}

__noinline int is_chosen_name(const struct task_record *record)
{
	return record && name_matcher_accepts(&settings.thread_names, record->name);
}

/* Completes a record whose `change` is set, and for TASK_RENAMED its name too.
 * Returns whether the record should be sent. */
static __always_inline bool describe_task(__u64 task_address, struct task_state *state,
					  struct task_record *record)
{
	struct task_struct *task = (void *)task_address;

	if (state->held || counters.stopped)
		return false;
	if (record->change != TASK_RENAMED)
		BPF_CORE_READ_STR_INTO(&record->name, task, comm);
	if (settings.filter_threads)
		state->chosen_by_name = is_chosen_name(record);
	if (settings.cgroup_id && !state->in_cgroup && !state->reported)
		return false;

	record->header.type = RECORD_TASK;
	record->header.producer = bpf_get_smp_processor_id();
	record->header.thread = state->thread;
	record->process = state->process;
	record->parent_process = state->parent_process;
	record->creator = state->creator;
	record->space = state->space;
	record->pid = visible_id(leader_address(task_address));
	record->tid = visible_id(task_address);
	record->inner_tid = inner_id(task_address);
	record->exit_code = BPF_CORE_READ(task, exit_code);
	record->watched = is_watched(state);
	record->run_state = current_run_state(task_address);
	return true;
}

static __always_inline void note_report(struct task_state *state, bool sent)
{
	if (!sent && !state->report_owed)
		count_lost(LOST_TASK);
	state->report_owed = !sent;
	if (sent)
		state->reported = true;
}

__noinline int send_task_record(__u64 task_address, struct task_state *state,
				struct task_record *record)
{
	if (state && record && describe_task(task_address, state, record))
		note_report(state, ring_send(&record->header, sizeof(*record), false));
	return 0;
}

static __always_inline void report_task(struct task_struct *task, struct task_state *state,
					enum task_change change)
{
	struct task_record record = { .change = change };

	send_task_record(address_of(task), state, &record);
}

/* The state of a task whose task record was sent, or is due again; otherwise NULL. */
static __always_inline struct task_state *followed_state(struct task_struct *task)
{
	struct task_state *state = state_of(task);

	if (!state || counters.stopped)
		return NULL;
	if (update_cgroup(task, state) || state->report_owed)
		report_task(task, state, TASK_UPDATED);
	return state->reported || state->report_owed ? state : NULL;
}

static __always_inline struct task_state *watched_state(struct task_struct *task)
{
	struct task_state *state = followed_state(task);

	return state && is_watched(state) ? state : NULL;
}
