/* The stacks of threads that were asleep before the recording began.
 *
 * No unwind table is loaded this early, so each walk is deferred whole. Reading another task's
 * memory may sleep, which is why this iterator is apart from the one that finds the tasks. */
#pragma once

#include "bpf/recorder/resources.bpf.h"

#define LOCK_ATTEMPTS 8

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} iterator_scratch SEC(".maps");

static long copy_other_stack_page(__u32 index __attribute__((unused)), struct stack_copy *copy)
{
	struct stack_page_record *page = &copy->scratch->copy.page;
	long error = bpf_copy_from_user_task(page->bytes, bytes_to_page_end(page),
					     (void *)page->address, copy->task, 0);

	/* This helper faults pages in, so a failure is the end of the stack. */
	return error || finish_stack_page(copy->scratch, 0) ? 1 : 0;
}

static long note_stack_limit(struct task_struct *task __attribute__((unused)),
			     struct vm_area_struct *area, struct stack_copy *copy)
{
	copy->scratch->stack_limit = area->vm_end;
	return 0;
}

/* Reading faults pages in, so it must stay inside the stack's own mapping. It also waits for the
 * process's mmap lock, which may be the very thing that hangs; bpf_find_vma() only trylocks it.
 * Returns the number of pages sent. */
static __always_inline __u32 copy_stack(struct stack_copy *copy)
{
	struct scratch *scratch = copy->scratch;
	__u64 stack_pointer = scratch->walker.cursor.registers[UNWIND_SP];
	long error = -1;
	__u32 pages;

	for (int attempt = 0; attempt < LOCK_ATTEMPTS && error; attempt++)
		error = bpf_find_vma(copy->task, stack_pointer, note_stack_limit, copy, 0);
	if (error) {
		cut_at_cursor(scratch, UNWIND_UNREADABLE);
		return 0;
	}
	pages = start_stack_copy(scratch);
	bpf_loop(pages, copy_other_stack_page, copy, 0);
	return pages;
}

static __always_inline bool still_in_first_sleep(struct task_struct *task,
						 const struct task_state *state)
{
	return current_run_state(address_of(task)) > RUN_STATE_RUNNABLE && !state->has_switched;
}

SEC("iter.s/task")
int find_sleepers(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 only = 0;
	struct scratch *scratch = bpf_map_lookup_elem(&iterator_scratch, &only);
	struct stack_copy copy = { .scratch = scratch, .task = task };
	struct task_state *state;
	__u64 awaited = 0;
	__u64 pages = 0;

	if (!task || !scratch)
		return 0;
	state = state_of(task);
	if (!state || !state->reported || !is_watched(state) || !still_in_first_sleep(task, state))
		return 0;

	start_record(scratch, RECORD_ASLEEP, state->thread, PRODUCER_ITERATOR);
	if (settings.kernel_stacks)
		set_kernel_bytes(&scratch->record.stack,
				 bpf_get_task_stack(task, scratch->record.stack.frames,
						    KERNEL_MAX_FRAMES * sizeof(__u64), 0));
	if (load_user_context(scratch, task, state)) {
		if (is_blocked(current_run_state(address_of(task))))
			awaited = add_resource(scratch, task, NULL);
		if (!state->has_switched)
			state->awaited = awaited;
		if (start_cursor(scratch))
			pages = copy_stack(&copy);
	}
	if (still_in_first_sleep(task, state) && !send_stack_record(scratch, 0))
		count_lost(LOST_SWITCH);
	/* Writing a byte for each page lets read() throttle the iterator, so that the ring does not
	 * overflow. No walk uses this scratch's window, so it holds only zeros. */
	barrier_var(pages);
	bpf_seq_write(context->meta->seq, scratch->walker.memory.words,
		      (pages & (STACK_PAGE_BYTES - 1)) + 1);
	return 0;
}
