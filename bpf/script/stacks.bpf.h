/* A script refers to a stack by a handle, which is a hash. A new stack is sent to user space with
 * it.
 *
 * User stacks take the recorder's path, through its maps and its ring. */
#pragma once

#include "bpf/script/state.bpf.h"
#include "bpf/stack/claimed_scratch.bpf.h"

#define FINGERPRINT_MAX_BYTES (128 << 10)
#define LOWEST_MAPPED_CODE (4 << 20)
#define USER_ADDRESS_BITS 48

/* The handles that user space has been sent. It empties this when it is full. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_SCRIPT_STACKS);
	__type(key, __u64);
	__type(value, bool);
} sent_stacks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_SCRIPT_STACKS);
	__type(key, __u64);
	__type(value, struct kernel_backtrace);
} kernel_stacks SEC(".maps");

static __always_inline __u64 release_scratch(struct claimed_scratch *slot)
{
	__u64 handle = slot->hash;

	give_back_scratch(slot);
	return handle;
}

static __always_inline void mix(struct claimed_scratch *slot, __u64 word)
{
	slot->hash = hash_mix(slot->hash, word);
}

static long mix_frame(__u64 index, struct claimed_scratch **slot)
{
	barrier_var(index);
	if (index < KERNEL_MAX_FRAMES + UNWIND_MAX_FRAMES)
		mix(*slot, (*slot)->scratch.record.stack.frames[index]);
	return 0;
}

__noinline int hash_frames(struct claimed_scratch *slot)
{
	struct claimed_scratch *argument = slot;
	const struct walked_stack *stack;

	if (!slot)
		return 0;
	stack = &slot->scratch.record.stack;
	slot->hash = 0;
	mix(slot, (__u64)stack->space << 32 | stack->generation);
	mix(slot, stack->status);
	bpf_loop(stack->kernel_count + stack->user_count, mix_frame, &argument, 0);
	return 0;
}

static __always_inline void mix_if_code(struct claimed_scratch *slot, __u64 word, __u64 position)
{
	__u64 address = word & settings.code_mask;
	bool in_program = address >= slot->program_start && address < slot->program_end;
	bool in_heap = address >= slot->heap_start && address < slot->heap_end;

	if (in_program ||
	    (address >= LOWEST_MAPPED_CODE && !(address >> USER_ADDRESS_BITS) && !in_heap))
		mix(slot, address ^ position << USER_ADDRESS_BITS);
}

static long mix_stack_word(__u64 index, struct claimed_scratch **slot)
{
	struct walker *walker = &(*slot)->scratch.walker;
	__u64 word = 0;

	if (!unwind_read(&walker->memory,
			 walker->cursor.registers[UNWIND_SP] + index * sizeof(word), &word))
		mix_if_code(*slot, word, index);
	return 0;
}

/* Until the unwind tables are loaded, a hot call would send the same stack thousands of times, each
 * with a new handle. So the part not walked is hashed by every word that could be a return address.
 * Equal stacks may still hash differently, and user space merges those. */
__noinline int hash_unwalked_stack(struct claimed_scratch *slot)
{
	struct claimed_scratch *argument = slot;
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	struct unwind_cursor *cursor;
	__u64 length;

	if (!slot)
		return 0;
	cursor = &slot->scratch.walker.cursor;
	length = bytes_to_copy(&slot->scratch, cursor->registers[UNWIND_SP]);
	if (length > FINGERPRINT_MAX_BYTES || slot->scratch.interrupted_stack_top) {
		mix(slot, next_serial());
		return 0;
	}
	slot->program_start = mm->start_code;
	slot->program_end = mm->end_code;
	slot->heap_start = mm->start_brk;
	slot->heap_end = mm->brk;
	mix(slot, cursor->pc);
	mix(slot, cursor->registers[UNWIND_SP]);
#ifdef ARCH_ARM64
	mix_if_code(slot, cursor->registers[UNWIND_LINK_REGISTER], 0);
#endif
	bpf_loop(length / sizeof(__u64), mix_stack_word, &argument, 0);
	return 0;
}

/* Linux 6.1 rejects a map key behind a global function's pointer, so these take copies. */
static __always_inline bool was_sent(__u64 handle)
{
	return bpf_map_lookup_elem(&sent_stacks, &handle);
}

static __always_inline void note_sent(__u64 handle)
{
	bool present = true;

	bpf_map_update_elem(&sent_stacks, &handle, &present, BPF_ANY);
}

/* The handle follows the frames. A stack that does not fit the ring is sent when it next occurs. */
__noinline int send_under_handle(struct claimed_scratch *slot)
{
	__u64 index;

	if (!slot || was_sent(slot->hash))
		return 0;
	index = slot->scratch.record.stack.user_count;
	barrier_var(index);
	if (index > UNWIND_MAX_FRAMES)
		return 0;
	slot->scratch.record.stack.frames[index] = slot->hash;
	if (send_stack_record(&slot->scratch, sizeof(slot->hash)))
		note_sent(slot->hash);
	return 0;
}

/* Returns whether the current task has user code that the recorder knows of. */
__noinline int start_user_record(struct claimed_scratch *slot)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = watched_state(task);
	const struct selected_task *selection;

	if (!slot)
		return false;
	slot->hash = 0;
	if (!state)
		return false;
	start_record(&slot->scratch, RECORD_SAMPLE, state->thread, slot->producer);
	if (!load_user_context(&slot->scratch, task, state))
		return false;
	selection = selection_of(task);
	if (selection && selection->caller_pc) {
		*(__u64 *)((char *)&slot->scratch.registers.saved + PC_OFFSET) =
			selection->caller_pc;
		slot->scratch.registers.saved.sp = selection->caller_sp;
	}
	return true;
}

/* These three return a handle, or 0 for no stack. */
SCRIPT_ROUTINE __u64 take_user_stack(void)
{
	struct claimed_scratch *slot = take_scratch();
	struct walked_stack *stack;

	if (!slot)
		return 0;
	if (!start_user_record(slot))
		return release_scratch(slot);
	stack = &slot->scratch.record.stack;
	if (start_cursor(&slot->scratch))
		walk_user_stack(&slot->scratch.walker, stack);
	hash_frames(slot);
	if (stack->status == UNWIND_DEFERRED) {
		hash_unwalked_stack(slot);
		if (was_sent(slot->hash))
			return release_scratch(slot);
		copy_own_stack(&slot->scratch);
		if (stack->status != UNWIND_DEFERRED)
			hash_frames(slot);
	}
	send_under_handle(slot);
	return release_scratch(slot);
}

/* Sent as a one-frame stack, so that it is symbolized by the current mappings, however late it is
 * printed. */
SCRIPT_ROUTINE __u64 take_user_address(__u64 address)
{
	struct claimed_scratch *slot = take_scratch();

	if (!slot)
		return 0;
	if (start_user_record(slot)) {
		push_user_frame(&slot->scratch.record.stack, address);
		slot->scratch.record.stack.generation = ~0U;
		hash_frames(slot);
		send_under_handle(slot);
	}
	return release_scratch(slot);
}

SCRIPT_ROUTINE __u64 take_kernel_stack(void *context)
{
	struct claimed_scratch *slot = take_scratch();
	struct kernel_backtrace *backtrace;
	struct walked_stack *stack;

	if (!slot)
		return 0;
	start_record(&slot->scratch, RECORD_SAMPLE, 0, slot->producer);
	stack = &slot->scratch.record.stack;
	set_kernel_bytes(
		stack, bpf_get_stack(context, stack->frames, KERNEL_MAX_FRAMES * sizeof(__u64), 0));
	hash_frames(slot);
	if (!bpf_map_lookup_elem(&kernel_stacks, &slot->hash)) {
		backtrace = (void *)slot->scratch.copy.page.bytes;
		backtrace->count = stack->kernel_count;
		bpf_probe_read_kernel(backtrace->frames, sizeof(backtrace->frames), stack->frames);
		bpf_map_update_elem(&kernel_stacks, &slot->hash, backtrace, BPF_NOEXIST);
	}
	return release_scratch(slot);
}
