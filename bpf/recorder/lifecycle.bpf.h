/* Follows tasks as they are found, created, renamed, replaced by exec, and ended.
 *
 * A task's record is sent with preemption off. Otherwise it could be overtaken by the task's
 * switches, or keep the ring blocked while the task waits. Task storage is created with preemption
 * on, since PREEMPT_RT cannot allocate otherwise. */
#pragma once

#include "bpf/stack/task_mappings.bpf.h"
#include "bpf/transport/preemption.bpf.h"

static __always_inline struct task_state *store_state(struct task_struct *task,
						      struct task_state *initial)
{
	struct task_state *state =
		bpf_task_storage_get(&task_states, task, initial, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* Another CPU may have stored one first. */
	if (!state)
		state = state_of(task);
	if (!state)
		count_lost(LOST_TASK);
	return state;
}

/* The state of any thread of the task's process, if that is followed. */
static __always_inline struct task_state *process_state(struct task_struct *task)
{
	struct task_state initial = { .seed = true };
	struct task_state *state = state_of(task);

	if (!state)
		state = state_of(task->group_leader);
	if (state || !settings.follow_all)
		return state;
	if (!visible_id(address_of(task)))
		return NULL;
	initial.thread = next_serial();
	initial.process = initial.thread;
	initial.space = initial.thread;
	return store_state(task->group_leader, &initial);
}

static __always_inline struct task_state new_thread_of(const struct task_state *sibling)
{
	return (struct task_state){
		.thread = next_serial(),
		.process = sibling->process,
		.parent_process = sibling->parent_process,
		.space = sibling->space,
		.inherited_mappings = sibling->inherited_mappings,
	};
}

/* Starts to follow a task that is older than the recording. Returns NULL if it is not the target's.
 */
static __always_inline struct task_state *adopt(struct task_struct *task)
{
	struct task_state *sibling = process_state(task);
	struct task_state *state = state_of(task);
	__u32 tid;

	if (!sibling)
		return NULL;
	if (!state) {
		struct task_state initial = new_thread_of(sibling);

		initial.seed = true;
		state = store_state(task, &initial);
	}
	if (!state || !state->seed)
		return state;
	preempt_disable();
	state->seed = false;
	state->mm = (__u64)BPF_CORE_READ(task, mm);
	if (settings.filter_threads) {
		tid = visible_id(address_of(task));
		state->chosen_by_id = bpf_map_lookup_elem(&chosen_threads, &tid) != NULL;
	}
	update_cgroup(task, state);
	report_task(task, state, TASK_FOUND);
	preempt_enable();
	return state;
}

/* Runs after the tracepoints are attached, so a task is either listed here or seen created. */
SEC("iter/task")
int find_tasks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task && !(task->flags & PF_EXITING))
		adopt(task);
	return 0;
}

/* Fires for every fork and clone before the child can run, and also for io_uring's workers,
 * which sched_process_fork misses. */
SEC("tp_btf/task_newtask")
int on_new_task(__u64 *arguments)
{
	struct task_struct *child = (void *)arguments[0];
	bool is_thread = arguments[1] & CLONE_THREAD;
	struct task_state *creator = adopt(bpf_get_current_task_btf());
	struct task_state initial;
	struct task_state *state;

	forgo_private_stack();
	if (!creator || (!is_thread && !settings.follow_children))
		return 0;
	initial = new_thread_of(creator);
	initial.creator = creator->thread;
	initial.mm = (__u64)BPF_CORE_READ(child, mm);
	if (!is_thread) {
		initial.process = initial.thread;
		initial.parent_process = creator->process;
		initial.inherited_mappings = current_mappings(creator);
		initial.space = initial.thread;
	}
	state = store_state(child, &initial);
	/* The task iterator may have stored a state first. */
	if (state && state->thread == initial.thread) {
		update_cgroup(child, state);
		preempt_disable();
		report_task(child, state, TASK_CREATED);
		preempt_enable();
		/* Only that record tells user space that the mappings are the parent's. */
		if (!state->reported)
			state->inherited_mappings = (struct mapping_table_id){ 0 };
	}
	return 0;
}

static __always_inline void read_command(struct task_struct *task, struct exec_record *record)
{
	__u64 start = task->mm->arg_start;
	__u64 length = task->mm->arg_end - start;

	record->command_length = length;
	barrier_var(length);
	if (length > COMMAND_MAX_BYTES)
		length = COMMAND_MAX_BYTES;
	if (bpf_probe_read_user(record->command, length, (void *)start))
		record->command_length = 0;
}

static __always_inline void report_exec(struct task_struct *task, struct task_state *state)
{
	struct task_record description = { .change = TASK_EXECUTED };
	struct exec_record *record;
	void *ring_map;

	state->held = false;
	state->space = next_serial();
	state->changes_and_generation = 0;
	state->inherited_mappings.generation = 0;
	state->mm = (__u64)BPF_CORE_READ(task, mm);
	update_cgroup(task, state);
	if (!describe_task(address_of(task), state, &description))
		return;
	ring_map = ring_of(description.header.producer);
	if (!ring_map)
		return;
	/* Before the ring is entered, as the merge of rings expects. */
	description.header.time = bpf_ktime_get_ns();
	record = bpf_ringbuf_reserve(ring_map, sizeof(*record), 0);
	if (record) {
		record->task = description;
		read_command(task, record);
		bpf_ringbuf_submit(record, ring_wakeup_flag(ring_map, true));
	}
	note_report(state, record != NULL);
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct task_state *state = adopt(task);

	forgo_private_stack();
	if (!state)
		return 0;
	preempt_disable();
	report_exec(task, state);
	preempt_enable();
	return 0;
}

SEC("tp_btf/task_rename")
int on_rename(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct task_state *state = state_of(task);
	struct task_record record = { .change = TASK_RENAMED };

	forgo_private_stack();
	if (!state || state->seed)
		return 0;
	/* The task still has its old name. */
	bpf_probe_read_kernel_str(record.name, sizeof(record.name), (void *)arguments[1]);
	preempt_disable();
	send_task_record(address_of(task), state, &record);
	preempt_enable();
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct task_state *state = state_of(task);

	forgo_private_stack();
	if (!state || state->seed)
		return 0;
	preempt_disable();
	report_task(task, state, TASK_EXITED);
	preempt_enable();
	return 0;
}
