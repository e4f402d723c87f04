/* Walks the current task's user stack. It takes no program context, so any program can call it. */
#pragma once

#include "bpf/records.h"
#include "bpf/unwind_lookup.bpf.h"

/* A frame's saved registers lie just below its return address, which is read first. */
#define WINDOW_LOOK_BEHIND_BYTES 64

/* A copy of the stack from `start` to the end of its page: one read serves many frames. */
struct unwind_memory {
	__u64 start;
	__u64 length;
	__u8 bytes[STACK_PAGE_BYTES + sizeof(__u64)];
};

/* Returns false if the window does not hold the word, which must be aligned. */
static __always_inline bool window_read(const struct unwind_memory *memory, __u64 address,
					__u64 *value)
{
	__u64 offset = address - memory->start;

	if (offset >= memory->length)
		return false;
	barrier_var(offset);
	*value = *(__u64 *)&memory->bytes[offset & (STACK_PAGE_BYTES - sizeof(*value))];
	return true;
}

__noinline int unwind_read(struct unwind_memory *memory, __u64 address, __u64 *value)
{
	__u64 length;

	if (!memory || !value)
		return -1;
	if (address % sizeof(*value))
		return bpf_probe_read_user(value, sizeof(*value), (void *)address) != 0;

	if (window_read(memory, address, value))
		return 0;

	memory->start = address - WINDOW_LOOK_BEHIND_BYTES;
	if (address % STACK_PAGE_BYTES < WINDOW_LOOK_BEHIND_BYTES)
		memory->start = address - address % STACK_PAGE_BYTES;
	memory->length = 0;
	length = STACK_PAGE_BYTES - memory->start % STACK_PAGE_BYTES;
	barrier_var(length);
	if (length > STACK_PAGE_BYTES ||
	    bpf_probe_read_user(memory->bytes, length, (void *)memory->start))
		return -1;
	memory->length = length;
	return !window_read(memory, address, value);
}

#include "bpf/unwind_step.h"

struct walker {
	struct unwind_cursor cursor;
	struct unwind_memory memory;
	__u32 last_rule;
};

static __always_inline bool push_user_frame(struct walked_stack *stack, __u64 address)
{
	__u64 index = (__u64)stack->kernel_count + stack->user_count;

	barrier_var(index);
	if (index >= KERNEL_MAX_FRAMES + UNWIND_MAX_FRAMES)
		return false;
	stack->frames[index] = address;
	stack->user_count++;
	return true;
}

/* Adds the cursor's frame to the stack and moves on. Returns an enum unwind_status. */
__noinline int walk_frame(struct walker *walker, struct walked_stack *stack)
{
	const struct unwind_rule *rule;
	int number;

	if (!walker || !stack)
		return UNWIND_UNREADABLE;
	number = find_rule(stack->space, stack->generation, unwind_lookup_pc(&walker->cursor));
	rule = bpf_map_lookup_elem(&unwind_rules, &number);
	if (!rule)
		return UNWIND_DEFERRED;
	walker->last_rule = number;
	if (!push_user_frame(stack, unwind_frame_address(&walker->cursor, rule)))
		return UNWIND_TOO_DEEP;
	return unwind_step(&walker->cursor, rule, &walker->memory);
}

static __always_inline void start_walk(struct walker *walker, struct walked_stack *stack)
{
	walker->memory.length = 0;
	stack->generation = view_generation(stack->space);
}

struct walk_loop {
	struct walker *walker;
	struct walked_stack *stack;
};

static long walk_next_frame(__u32 index __attribute__((unused)), struct walk_loop *loop)
{
	int status = walk_frame(loop->walker, loop->stack);

	loop->stack->status = status;
	return status != UNWIND_CONTINUE;
}

/* Walks from the walker's cursor in stack->space, and sets stack->status. After
 * UNWIND_DEFERRED the cursor is at the first frame that is not in the stack. */
WALK_STAGE int walk_user_stack(struct walker *walker, struct walked_stack *stack)
{
	struct walk_loop loop = { .walker = walker, .stack = stack };

	if (!walker || !stack)
		return 0;
	start_walk(walker, stack);
	bpf_loop(UNWIND_MAX_FRAMES, walk_next_frame, &loop, 0);
	if (stack->status == UNWIND_CONTINUE)
		stack->status = UNWIND_TOO_DEEP;
	return 0;
}
