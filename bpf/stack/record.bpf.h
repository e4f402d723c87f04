/* Builds and sends a record with a task's kernel and user stacks. */
#pragma once

#include "bpf/stack/go_pages.bpf.h"
#include "bpf/stack/task_mappings.bpf.h"
#include "bpf/transport/ring.bpf.h"
#include "bpf/unwind/registers.bpf.h"
#include "bpf/unwind/walk.bpf.h"

/* What the stack cache keeps while it checks or fills an entry. */
struct cache_work {
	/* Slots are offsets from this address. */
	__u64 base;
	__u64 hash;
	__u64 word;
	/* So far, an entry can hold all that the stack depends on. */
	bool fits;

	/* For a kernel stack. */
	bool word_is_frame;
	__u64 interrupt_stack_bytes;
	__u64 task_stack_pointer;
	/* Bytes in the interrupt and task stacks together, up to the window's size. */
	__u64 depth;
	__u64 outermost_address;
	__u64 outermost;
	__u64 frames_found;

	/* For a user stack. */
	__u64 first_fp;
	__u64 first_link;
	/* Where the cursor's frame pointer was read from. */
	__u64 fp_address;
	bool was_chained;
};

struct scratch {
	struct user_registers registers;
	/* Where the main thread's stack began. */
	__u64 main_stack_top;
	/* A copy goes no further than this. */
	__u64 stack_limit;
	/* In a handler on an alternate stack, the top of the thread's usual one; otherwise 0. */
	__u64 interrupted_stack_top;
	__u64 switches;
	struct cache_work cache;
	struct walker walker;
	struct go_pages go_pages;
	union {
		struct cursor_record cursor;
		struct stack_page_record page;
		struct goroutine_record goroutine;
	} copy;
	/* The thread of this CPU's last traced switch-in; 0 before any switch is traced. */
	__u32 running_thread;
	/* See bpf/abi/ticks.h. */
	__s64 until_dropped_tick;
	struct stack_record record;
};

/* One for each CPU is enough: its users all run with interrupts off. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} cpu_scratch SEC(".maps");

static __always_inline struct scratch *this_cpus_scratch(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&cpu_scratch, &only);
}

static __always_inline void start_record(struct scratch *scratch, enum record_type type,
					 __u32 thread, __u16 producer)
{
	struct stack_record *record = &scratch->record;

	__builtin_memset(record, 0, offsetof(struct stack_record, stack.frames));
	record->header.type = type;
	record->header.producer = producer;
	record->header.thread = thread;
	record->syscall = NO_SYSCALL;
	record->stack.status = UNWIND_ROOT;
}

static __always_inline struct scratch *start_cpu_record(enum record_type type, __u32 thread)
{
	struct scratch *scratch = this_cpus_scratch();

	if (scratch)
		start_record(scratch, type, thread, bpf_get_smp_processor_id());
	return scratch;
}

static __always_inline void set_kernel_bytes(struct walked_stack *stack, long bytes)
{
	stack->kernel_count = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

static __always_inline void add_kernel_stack(void *context, struct walked_stack *stack)
{
	if (settings.kernel_stacks)
		set_kernel_bytes(stack, bpf_get_stack(context, stack->frames,
						      KERNEL_MAX_FRAMES * sizeof(__u64), 0));
}

/* Returns false for a kernel thread or worker, which has no user registers. */
static __always_inline bool load_task_registers(struct scratch *scratch, struct task_struct *task)
{
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER))
		return false;
	read_user_registers(task, &scratch->registers);
	if (!is_32_bit_syscall(task, &scratch->registers.saved))
		scratch->record.syscall = (__s16)syscall_number(&scratch->registers.saved);
	return true;
}

/* Returns false if the task has no user stack, being in exec or exit. */
static __always_inline bool locate_user_stack(struct scratch *scratch, struct task_struct *task,
					      struct task_state *state)
{
	struct mapping_table_id table;

	if (!state->mm || (__u64)task->mm != state->mm)
		return false;
	scratch->main_stack_top = task->mm->start_stack;
	scratch->stack_limit = ~0ULL;
	scratch->switches = task->nvcsw + task->nivcsw;
	scratch->interrupted_stack_top = 0;
	scratch->walker.cursor.stack_top = task->pid == task->tgid
						   ? scratch->main_stack_top
						   : scratch->registers.thread_pointer;
	if (scratch->registers.saved.sp - task->sas_ss_sp < task->sas_ss_size)
		scratch->interrupted_stack_top = scratch->walker.cursor.stack_top;
	scratch->record.stack.space = state->space;
	table = current_mappings(state);
	scratch->record.stack.generation = table.generation;
	scratch->walker.mappings_space = table.space;
	return true;
}

static __always_inline bool load_user_context(struct scratch *scratch, struct task_struct *task,
					      struct task_state *state)
{
	return load_task_registers(scratch, task) && locate_user_stack(scratch, task, state);
}

static __always_inline void cut_at_cursor(struct scratch *scratch, enum unwind_status status)
{
	push_user_frame(&scratch->record.stack, unwind_lookup_pc(&scratch->walker.cursor));
	scratch->record.stack.status = status;
}

/* A thread's control block sits at the top of its stack. Takes the nearer of that and the main
 * stack's top; a top below `start` wraps around to a huge length. */
static __always_inline __u64 bytes_to_stack_top(const struct scratch *scratch, __u64 start)
{
	__u64 to_main_top = scratch->main_stack_top - start;
	__u64 to_thread_top = scratch->registers.thread_pointer - start;

	return to_main_top < to_thread_top ? to_main_top : to_thread_top;
}

/* Returns false, with only the leaf in the stack, if it cannot be walked. */
__noinline int start_cursor(struct scratch *scratch)
{
	struct unwind_cursor *cursor;
	__u64 sp;

	if (!scratch)
		return false;
	cursor = &scratch->walker.cursor;
	load_registers(cursor, &scratch->registers.saved);
	cursor->code_mask = settings.code_mask;
	cursor->known = ~0U;
	cursor->after_call = 0;
	cursor->chained = 0;
	cursor->thread_pointer = scratch->registers.thread_pointer;
	cursor->go_callback_sp = 0;
	cursor->go_has_rescheduled = 0;
	scratch->walker.last_rule = UNWIND_RULE_NO_CFI;
	sp = cursor->registers[UNWIND_SP];
	scratch->walker.memory.likely_top = (sp + bytes_to_stack_top(scratch, sp)) & -sizeof(__u64);
	if (!is_32_bit(&scratch->registers.saved))
		return true;
	cut_at_cursor(scratch, UNWIND_32_BIT);
	return false;
}

/* Copies may fill only half of the ring: an event with a cut stack beats a lost event. */
static __always_inline bool send_copy(struct scratch *scratch, enum record_type type, __u64 size)
{
	struct record_header *header = &scratch->copy.page.header;
	void *ring_map = ring_of(scratch->record.header.producer);

	*header = scratch->record.header;
	header->type = type;
	return ring_map && ring_used_bytes(ring_map) < RING_BYTES / 2 &&
	       ring_send(header, size, false);
}

struct stack_copy {
	struct scratch *scratch;
	/* Only for reading another task's memory. */
	struct task_struct *task;
};

static __always_inline __u64 bytes_to_copy(const struct scratch *scratch, __u64 start)
{
	__u64 length = bytes_to_stack_top(scratch, start);

	/* With no top near, this is a coroutine's stack. */
	if (length > STACK_COPY_MAX_BYTES || length >= scratch->stack_limit - start)
		length = STACK_COPY_BLIND_BYTES;
	if (length >= scratch->stack_limit - start)
		length = scratch->stack_limit - start - 1;
	return length;
}

/* Sends the cursor of a deferred walk. Returns how many pages of stack should follow, the first
 * from scratch->copy.page.address. */
__noinline int start_stack_copy(struct scratch *scratch)
{
	__u64 start;
	__u64 length;

	if (!scratch)
		return 0;
	scratch->copy.cursor.cursor = scratch->walker.cursor;
	scratch->copy.cursor.position =
		(struct thread_position){ scratch->registers.thread_pointer, scratch->switches };
	if (!send_copy(scratch, RECORD_CURSOR, sizeof(struct cursor_record))) {
		cut_at_cursor(scratch, UNWIND_NOT_COPIED);
		return 0;
	}
	scratch->record.stack.status = UNWIND_DEFERRED;

	start = scratch->walker.cursor.registers[UNWIND_SP] - UNWIND_RED_ZONE_BYTES;
	length = bytes_to_copy(scratch, start);
	scratch->copy.page.address = start;
	return (int)((start % STACK_PAGE_BYTES + length) / STACK_PAGE_BYTES + 1);
}

/* How much of the page at page->address is left to copy. */
static __always_inline __u64 bytes_to_page_end(const struct stack_page_record *page)
{
	__u64 last = ~page->address & (STACK_PAGE_BYTES - 1);

	barrier_var(last);
	return last + 1;
}

/* Pages that could not be read are skipped, since a large frame may hold untouched ones.
 * Returns whether the copy must stop. */
__noinline int finish_stack_page(struct scratch *scratch, long read_error)
{
	__u64 length;

	if (!scratch)
		return true;
	length = bytes_to_page_end(&scratch->copy.page);
	if (!read_error && !send_copy(scratch, RECORD_STACK_PAGE,
				      offsetof(struct stack_page_record, bytes) + length))
		return true;
	scratch->copy.page.address += length;
	return false;
}

static __always_inline long copy_own_page(struct stack_copy *copy)
{
	struct stack_page_record *page = &copy->scratch->copy.page;
	long error =
		bpf_probe_read_user(page->bytes, bytes_to_page_end(page), (void *)page->address);

	return finish_stack_page(copy->scratch, error) ? 1 : 0;
}

static long copy_own_stack_page(__u32 index __attribute__((unused)), struct stack_copy *copy)
{
	return copy_own_page(copy);
}

static long copy_go_page(__u32 index, struct stack_copy *copy)
{
	__u64 masked = index;

	barrier_var(masked);
	copy->scratch->copy.page.address =
		copy->scratch->go_pages.addresses[masked % GO_MAX_COPIED_PAGES];
	return copy_own_page(copy);
}

static __always_inline void copy_own_stack(struct scratch *scratch)
{
	struct stack_copy copy = { .scratch = scratch };

	bpf_loop(start_stack_copy(scratch), copy_own_stack_page, &copy, 0);
	if (scratch->record.stack.status == UNWIND_DEFERRED)
		bpf_loop(list_go_pages(&scratch->go_pages, &scratch->walker.cursor), copy_go_page,
			 &copy, 0);
	/* Only the walk could tell how deep the interrupted stack is, so copy a fixed amount from
	 * its top. */
	if (scratch->interrupted_stack_top && scratch->record.stack.status == UNWIND_DEFERRED) {
		scratch->copy.page.address =
			scratch->interrupted_stack_top - STACK_COPY_BLIND_BYTES;
		bpf_loop(STACK_COPY_BLIND_BYTES / STACK_PAGE_BYTES + 1, copy_own_stack_page, &copy,
			 0);
	}
}

/* `trailer_bytes` follow the frames. Linux 6.1's verifier follows a check of the result
 * only if it is made beside the use. */
static __always_inline __u64 stack_record_bytes(const struct stack_record *record,
						__u64 trailer_bytes)
{
	__u64 frame_count = (__u64)record->stack.kernel_count + record->stack.user_count;
	__u64 size = offsetof(struct stack_record, stack.frames) + frame_count * sizeof(__u64) +
		     trailer_bytes;

	barrier_var(size);
	return size;
}

/* The sooner user space sees a deferred walk, the sooner it loads the unwind table. */
static __always_inline bool is_urgent(const struct stack_record *record)
{
	return record->stack.status == UNWIND_DEFERRED;
}

/* Sends it through the ring. Returns whether the record fitted. */
__noinline int send_stack_record(struct scratch *scratch, __u64 trailer_bytes)
{
	__u64 size;

	if (!scratch)
		return false;
	size = stack_record_bytes(&scratch->record, trailer_bytes);
	return size <= sizeof(struct stack_record) &&
	       ring_send(&scratch->record.header, size, is_urgent(&scratch->record));
}
