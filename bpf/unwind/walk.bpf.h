/* Walks the current task's user stack. It takes no program context, so any program can call it. */
#pragma once

#include "bpf/unwind/lookup.bpf.h"

/* A frame's saved registers lie just below its return address, which is read first. */
#define WINDOW_LOOK_BEHIND_BYTES 64
/* More would take the verifier longer. */
#define QUICK_FRAMES_PER_CALL 8

static __always_inline bool fill_window(struct unwind_memory *memory, __u64 length)
{
	barrier_var(length);
	if (length > STACK_PAGE_BYTES ||
	    bpf_probe_read_user(memory->words, length, (void *)memory->start))
		return false;
	memory->length = length;
	return true;
}

/* Copies from a little below the address: the rest of the stack if that fits, and otherwise the
 * rest of the page. The window is empty if that fails. */
static __always_inline void load_window(struct unwind_memory *memory, __u64 address)
{
	memory->start = address - WINDOW_LOOK_BEHIND_BYTES;
	if (address % STACK_PAGE_BYTES < WINDOW_LOOK_BEHIND_BYTES)
		memory->start = address - address % STACK_PAGE_BYTES;
	memory->length = 0;
	if (address >= memory->likely_top ||
	    !fill_window(memory, memory->likely_top - memory->start))
		fill_window(memory, STACK_PAGE_BYTES - memory->start % STACK_PAGE_BYTES);
}

__noinline int unwind_read(struct unwind_memory *memory, __u64 address, __u64 *value)
{
	if (!memory || !value)
		return -1;
	if (address % sizeof(*value))
		return bpf_probe_read_user(value, sizeof(*value), (void *)address) != 0;
	if (window_read(memory, address, value))
		return 0;
	load_window(memory, address);
	return !window_read(memory, address, value);
}

#include "bpf/unwind/step.h"

struct walker {
	struct unwind_cursor cursor;
	struct unwind_memory memory;
	/* The address space that owns the mapping table; after a fork, an ancestor's. */
	__u32 mappings_space;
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
	number = find_rule(walker->mappings_space, stack->generation,
			   unwind_lookup_pc(&walker->cursor));
	rule = bpf_map_lookup_elem(&unwind_rules, &number);
	if (!rule)
		return UNWIND_DEFERRED;
	walker->last_rule = number;
	if (!push_user_frame(stack, unwind_frame_address(&walker->cursor, rule)))
		return UNWIND_TOO_DEEP;
	return unwind_step(&walker->cursor, rule, &walker->memory);
}

enum quick_outcome {
	QUICK_STUCK,
	QUICK_MORE,
	QUICK_AT_ROOT,
};

/* Takes the frames that have a cached rule of a quick kind. Returns an enum quick_outcome. */
__noinline int walk_quick_frames(struct walker *walker, struct walked_stack *stack)
{
	struct pc_cache *cache = this_cpus_pc_cache();
	struct quick_cursor quick;
	union packed_rule rule;
	__u64 *frames;
	__u64 taken;
	__u64 index;

	if (!walker || !stack || !cache || !quick_cursor_start(&quick, &walker->cursor))
		return QUICK_STUCK;
	index = (__u64)stack->kernel_count + stack->user_count;
	barrier_var(index);
	if (index > UNWIND_MAX_FRAMES - QUICK_FRAMES_PER_CALL)
		return QUICK_STUCK;
	frames = &stack->frames[index];
#pragma nounroll
	for (taken = 0; taken < QUICK_FRAMES_PER_CALL; taken++) {
		frames[taken] = quick.lookup_pc;
		if (!pc_cache_lookup(cache, stack->generation, quick.lookup_pc, &rule))
			break;
		if (rule.number_and_kind % PACKED_KINDS == PACKED_ROOT) {
			stack->user_count += taken + 1;
			return QUICK_AT_ROOT;
		}
		if (!unwind_step_quickly(&quick, &walker->cursor, rule, &walker->memory))
			break;
	}
	if (taken)
		quick_cursor_finish(&quick, &walker->cursor);
	stack->user_count += taken;
	return taken == QUICK_FRAMES_PER_CALL ? QUICK_MORE : QUICK_STUCK;
}

struct walk_loop {
	struct walker *walker;
	struct walked_stack *stack;
};

static long walk_next_frame(__u32 index __attribute__((unused)), struct walk_loop *loop)
{
	int outcome = walk_quick_frames(loop->walker, loop->stack);
	int status = outcome == QUICK_AT_ROOT ? UNWIND_ROOT : UNWIND_CONTINUE;

	if (outcome == QUICK_STUCK)
		status = walk_frame(loop->walker, loop->stack);
	loop->stack->status = status;
	return status != UNWIND_CONTINUE || loop->stack->user_count >= UNWIND_MAX_FRAMES;
}

/* Walks from the walker's cursor with the mapping table of stack->generation, and sets
 * stack->status. After UNWIND_DEFERRED the cursor is at the first frame that is not in the stack.
 */
WALK_STAGE int walk_user_stack(struct walker *walker, struct walked_stack *stack)
{
	struct walk_loop loop = { .walker = walker, .stack = stack };

	if (!walker || !stack)
		return 0;
	load_window(&walker->memory, walker->cursor.registers[UNWIND_SP] & -sizeof(__u64));
	bpf_loop(UNWIND_MAX_FRAMES, walk_next_frame, &loop, 0);
	if (stack->status == UNWIND_CONTINUE)
		stack->status = UNWIND_TOO_DEEP;
	return 0;
}
