/* Context switches and wake-ups of watched threads. */
#pragma once

#include "bpf/recorder/resources.bpf.h"
#include "bpf/recorder/side_stack.bpf.h"
#include "bpf/recorder/untraced_switch.bpf.h"
#include "bpf/stack/cached_kernel.bpf.h"
#include "bpf/stack/cached_user.bpf.h"

/* `task` is the current one. With no `state`, its user stack is left out. Returns whether
 * it has user registers. */
static __always_inline bool add_stacks(void *arguments, struct scratch *scratch,
				       struct task_struct *task, struct task_state *state)
{
	bool has_registers = load_task_registers(scratch, task);

	add_cached_kernel_stack(arguments, scratch, task);
	if (state && has_registers && locate_user_stack(scratch, task, state))
		add_cached_user_stack(scratch);
	return has_registers;
}

/* Returns whether the record was sent. */
__noinline int send_scheduler_record(struct scratch *scratch, __u64 trailer_bytes, __u32 withheld)
{
	if (!scratch)
		return false;
	if (!withheld && send_cpu_record(scratch, trailer_bytes))
		return true;
	if (scratch->record.stack.kernel_count)
		invalidate_entry(CACHED_KERNEL_STACK, scratch->record.stack.kernel_entry);
	if (scratch->record.stack.user_count)
		invalidate_entry(CACHED_USER_STACK, scratch->record.stack.user_entry);
	return false;
}

static __always_inline __u8 loss_flag(const struct task_state *state, enum record_flags flag)
{
	return state->scheduler_record_lost ? flag : 0;
}

/* A switch-out and the next switch-in count as one lost switch if either is lost. */
static __always_inline void note_switch(struct task_state *state, enum record_type half, bool sent)
{
	if (!sent && (half == RECORD_SWITCH_OUT || !state->scheduler_record_lost))
		count_lost(LOST_SWITCH);
	/* Wakers on other CPUs read this cache line, and a store would invalidate their copies. */
	if (!state->has_switched || state->scheduler_record_lost == sent) {
		state->has_switched = true;
		state->scheduler_record_lost = !sent;
	}
}

static __always_inline void copy_task_name(char *name, struct task_struct *task)
{
	for (int word = 0; word < TASK_NAME_BYTES / 8; word++)
		((__u64 *)name)[word] = ((const volatile __u64 *)task->comm)[word];
}

static __always_inline void send_switch_in(struct task_state *state, struct task_struct *previous)
{
	struct switch_in_record record = { .header = {
						   .type = RECORD_SWITCH_IN,
						   .flags = loss_flag(state, RECORD_AFTER_LOSS),
						   .producer = bpf_get_smp_processor_id(),
						   .thread = state->thread,
					   } };
	struct scratch *scratch = this_cpus_scratch();

	if (scratch)
		scratch->running_thread = state->thread;
	if (previous->pid)
		copy_task_name(record.previous, previous);
	note_switch(state, RECORD_SWITCH_IN,
		    !state->report_owed && cpu_queue_send(&record.header, sizeof(record), false));
}

/* By the time of the switch, the scheduler has marked a cfs_rq that is out of quota as throttled.
 */
static __always_inline bool is_throttled(struct task_struct *task)
{
	return bpf_core_field_exists(struct cfs_rq, throttle_count) &&
	       BPF_CORE_READ(task, se.cfs_rq, throttle_count);
}

static __always_inline bool is_frozen(struct task_struct *task)
{
	return bpf_core_field_exists(task->frozen) && BPF_CORE_READ_BITFIELD(task, frozen);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	bool preempted = arguments[0];
	struct task_struct *previous = (void *)arguments[1];
	__u32 kernel_state = arguments[3];
	struct task_state *leaving = watched_state(previous);
	struct task_state *entering = watched_state((void *)arguments[2]);
	struct scratch *scratch;
	__u64 awaited = 0;
	bool sent;

	if (!leaving) {
		if (entering)
			send_switch_in(entering, previous);
		return 0;
	}
	scratch = start_cpu_record(RECORD_SWITCH_OUT, leaving->thread);
	if (!scratch)
		return 0;
	if (lacks_switch_in(scratch, leaving))
		send_untraced_switch_in(leaving->thread, run_queue_clock(previous));
	scratch->running_thread = entering ? entering->thread : NO_WATCHED_THREAD;
	/* A pending signal sets the task running again after its state was read. */
	if (preempted || previous->__state == TASK_RUNNING)
		kernel_state = TASK_RUNNING;
	scratch->record.run_state = classify_kernel_state(kernel_state, is_frozen(previous));
	if (kernel_state == TASK_RUNNING && is_throttled(previous))
		scratch->record.run_state = RUN_STATE_THROTTLED;
	scratch->record.header.flags = loss_flag(leaving, RECORD_AFTER_LOSS);
	if (entering && !entering->report_owed) {
		scratch->record.other = entering->thread;
		scratch->record.header.flags |= loss_flag(entering, RECORD_OTHER_AFTER_LOSS);
	}
	if (!(kernel_state & TASK_DEAD) && add_stacks(arguments, scratch, previous, leaving) &&
	    is_blocked(scratch->record.run_state))
		awaited = add_resource(scratch, previous, arguments);
	/* As in note_switch(), a needless store would cost the wakers a cache miss. */
	if (leaving->awaited != awaited)
		leaving->awaited = awaited;
	add_side_stack(arguments, call_on_switch_side, scratch, leaving->thread);
	sent = send_scheduler_record(scratch, 0, leaving->report_owed);
	note_switch(leaving, RECORD_SWITCH_OUT, sent);
	if (entering)
		note_switch(entering, RECORD_SWITCH_IN, sent && !entering->report_owed);
	return 0;
}

/* Appends an untraced waker's ids and name to the kernel frames. Its user stack is not read. */
static __always_inline __u64 add_outsider(struct scratch *scratch, struct task_struct *task)
{
	__u64 index = scratch->record.stack.kernel_count;
	struct outsider *outsider;

	barrier_var(index);
	if (index > KERNEL_MAX_FRAMES)
		return 0;
	outsider = (void *)&scratch->record.stack.frames[index];
	outsider->start_time = task->start_time;
	/* Finding the ids in any other namespace takes a dozen calls. */
	if (settings.pid_namespace == PROC_PID_INIT_INO) {
		outsider->pid = task->tgid;
		outsider->tid = task->pid;
	} else {
		outsider->pid = visible_id(leader_address(address_of(task)));
		outsider->tid = visible_id(address_of(task));
	}
	copy_task_name(outsider->name, task);
	scratch->record.header.flags |= RECORD_OUTSIDER;
	return sizeof(*outsider);
}

/* Without kernel symbols, a conservative test: interrupts have their own stack, except when they
 * arrive in user mode, and then no system call is under way. */
static __always_inline bool may_be_in_interrupt(struct scratch *scratch, struct task_struct *task,
						const void *on_this_stack)
{
	__u64 here = (__u64)on_this_stack;

	if (here < (__u64)task->stack || here > (__u64)bpf_task_pt_regs(task))
		return true;
	return !(task->flags & PF_KTHREAD) && scratch->record.syscall == NO_SYSCALL;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct task_struct *woken_task = (void *)arguments[0];
	struct task_state *woken = watched_state(woken_task);
	struct task_struct *current;
	struct task_state *waker;
	struct scratch *scratch;
	__u64 trailer_bytes = 0;

	if (!woken)
		return 0;
	current = bpf_get_current_task_btf();
	/* A task that is woken while it is current never switched out. This is also the one
	 * case in which interrupts may be on. */
	if (woken_task->pid == current->pid)
		return 0;
	waker = followed_state(current);
	scratch = start_cpu_record(RECORD_WAKE, woken->thread);
	if (!scratch)
		return 0;
	if (waker && waker->report_owed)
		waker = NULL;
	add_stacks(arguments, scratch, current, waker);
	add_awaited_resource(scratch, woken_task, woken->awaited);
	if (!settings.kernel_stacks && may_be_in_interrupt(scratch, current, arguments))
		scratch->record.header.flags |= RECORD_MAYBE_INTERRUPT;
	if (waker) {
		scratch->record.other = waker->thread;
		add_side_stack(arguments, call_on_waking_side, scratch, waker->thread);
	} else if (current->pid) {
		scratch->record.syscall = NO_SYSCALL;
		trailer_bytes = add_outsider(scratch, current);
	}
	if (!send_scheduler_record(scratch, trailer_bytes, woken->report_owed)) {
		woken->scheduler_record_lost = true;
		count_lost(LOST_WAKE);
	}
	return 0;
}
