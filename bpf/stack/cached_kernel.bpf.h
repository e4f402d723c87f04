/* A kernel stack from the cache. x86-64 only: its ORC unwinder takes a search for every frame.
 *
 * The kernel does not say where it found each return address, so the slots are all the words that
 * hold one. Some are stale, from earlier calls, and are dropped once they change. Frames have fixed
 * sizes, so slots are offsets from the tracepoint's arguments. The exception is the random stack
 * offset at system-call entry; the entry's return address lies just below pt_regs.
 *
 * A packet sent over loopback wakes its reader from the interrupt stack. Offsets then run through
 * that stack, and continue at the task's saved stack pointer. */
#pragma once

#include "bpf/stack/cache.bpf.h"
#include "bpf/stack/kernel_word.bpf.h"

#ifdef ARCH_X86_64

#define KERNEL_CODE_START 0xffffffff80000000ULL

enum {
	CACHED_KERNEL_MAX_FRAMES = 48,
	/* The return addresses of this program and its caller lie below the arguments. */
	FRAMES_BELOW_ARGUMENTS = 3,
	/* Filling an entry costs as much as a walk, and some stacks never come again. */
	MISSES_PER_FILL = 4,
	KERNEL_SLOTS_PER_CALL = 32,
};

__noinline int load_kernel_window(struct scratch *scratch, __u64 length)
{
	const struct cache_work *work;
	__u64 first;
	__u64 rest;
	char *to;

	if (!scratch)
		return false;
	work = &scratch->cache;
	first = work->interrupt_stack_bytes;
	rest = length > first ? length - first : 0;
	barrier_var(first);
	barrier_var(rest);
	if (first > STACK_PAGE_BYTES / 2 || rest > STACK_PAGE_BYTES)
		return false;
	to = (char *)scratch + offsetof(struct scratch, walker.memory.words);
	scratch->walker.memory.length = 0;
	if (first && bpf_probe_read_kernel(to, first, (void *)work->base))
		return false;
	return !bpf_probe_read_kernel(to + first, rest, (void *)work->task_stack_pointer);
}

/* Makes the stack's first `length` bytes ready for kernel_slot(). */
static __always_inline bool open_kernel_stack(struct scratch *scratch, __u64 length)
{
	return length <= scratch->cache.depth &&
	       (CAN_LOAD_KERNEL_WORDS || load_kernel_window(scratch, length));
}

/* The interrupt stack and the task stack, in a form that stays in registers. */
struct stack_parts {
	__u64 base;
	__u64 first_bytes;
	__u64 gap;
};

static __always_inline struct stack_parts parts_of(const struct cache_work *work)
{
	return (struct stack_parts){
		.base = work->base,
		.first_bytes = work->interrupt_stack_bytes,
		.gap = work->task_stack_pointer - work->interrupt_stack_bytes - work->base,
	};
}

static __always_inline __u64 kernel_slot(const struct scratch *scratch, struct stack_parts parts,
					 __u64 offset)
{
	if (!CAN_LOAD_KERNEL_WORDS)
		return window_word(&scratch->walker.memory, offset);
	return kernel_word(parts.base + offset +
			   step_if_not_above(parts.first_bytes, offset, parts.gap));
}

__noinline __u64 mix_kernel_slots(struct scratch *scratch, struct cached_stack *entry, __u64 first,
				  __u64 hash)
{
	struct stack_parts parts;
	const __u16 *slots;
	__u64 left;

	barrier_var(first);
	if (!scratch || !entry || first > MAX_SLOTS - KERNEL_SLOTS_PER_CALL)
		return 0;
	parts = parts_of(&scratch->cache);
	slots = &entry->slots[first];
	left = entry->slot_count - first;
#pragma nounroll
	for (__u32 index = 0; index < KERNEL_SLOTS_PER_CALL && index < opaque(left); index++)
		hash = hash_mix(hash, kernel_slot(scratch, parts, slot_offset(slots[index])));
	return hash;
}

static __always_inline __u64 kernel_fingerprint(struct scratch *scratch, struct cached_stack *entry)
{
	__u64 hash = hash_start(scratch->cache.outermost);

#pragma nounroll
	for (__u32 first = 0; first < MAX_SLOTS && first < opaque(entry->slot_count);
	     first += KERNEL_SLOTS_PER_CALL)
		hash = mix_kernel_slots(scratch, entry, first, hash);
	return hash;
}

/* Slots are sorted by offset. */
static __always_inline bool kernel_entry_matches(struct scratch *scratch,
						 struct cached_stack *entry)
{
	__u64 last = entry->slot_count - 1ULL;

	barrier_var(last);
	return last < MAX_SLOTS &&
	       open_kernel_stack(scratch, slot_offset(entry->slots[last]) + sizeof(__u64)) &&
	       kernel_fingerprint(scratch, entry) == entry->fingerprint;
}

static long mix_kernel_frame(__u64 index, struct scratch **scratch)
{
	barrier_var(index);
	if (index < CACHED_KERNEL_MAX_FRAMES)
		(*scratch)->cache.hash =
			hash_mix((*scratch)->cache.hash, (*scratch)->record.stack.frames[index]);
	return 0;
}

static long mark_if_equal(__u64 index, struct scratch **scratch)
{
	struct cache_work *work = &(*scratch)->cache;

	barrier_var(index);
	if (index < CACHED_KERNEL_MAX_FRAMES &&
	    (*scratch)->record.stack.frames[index] == work->word) {
		work->frames_found |= 1ULL << index;
		work->word_is_frame = true;
	}
	return 0;
}

/* Adds a slot if the word at this offset is one of the stack's frames, the outermost aside. */
__noinline int add_slot_if_frame(struct scratch *scratch, struct cached_stack *entry, __u64 offset)
{
	struct scratch *argument = scratch;
	struct cache_work *work;

	if (!scratch || !entry)
		return 0;
	work = &scratch->cache;
	if (offset >= work->depth)
		return 0;
	work->word = kernel_slot(scratch, parts_of(work), offset);
	if (work->word < KERNEL_CODE_START)
		return 0;
	work->word_is_frame = false;
	bpf_loop(scratch->record.stack.kernel_count - 1U, mark_if_equal, &argument, 0);
	if (work->word_is_frame && !add_slot(entry, offset, 0))
		work->fits = false;
	return 0;
}

static long try_word(__u64 index, struct slot_loop *loop)
{
	add_slot_if_frame(loop->scratch, loop->entry, index * sizeof(__u64));
	return 0;
}

/* Filters the slots within their array: the write index never passes the read index. */
static long try_old_slot(__u64 index, struct slot_loop *loop)
{
	barrier_var(index);
	if (index < MAX_SLOTS)
		add_slot_if_frame(loop->scratch, loop->entry,
				  slot_offset(loop->entry->slots[index]));
	return 0;
}

/* Returns whether every frame has a slot. One has none if a kretprobe replaced its return address,
 * or a frame has no fixed size. Then the entry keeps no slots, so that later tries cost little. */
__noinline int choose_kernel_slots(struct scratch *scratch, struct cached_stack *entry,
				   __u64 frames_hash)
{
	struct slot_loop loop = { scratch, entry };
	__u32 old_count;
	__u64 wanted;

	if (!scratch || !entry)
		return false;
	old_count = entry->slot_count;
	entry->slot_count = 0;
	entry->flags = 0;
	scratch->cache.frames_found = (1ULL << FRAMES_BELOW_ARGUMENTS) - 1;
	scratch->cache.fits = true;
	if (entry->frames_hash == frames_hash)
		bpf_loop(old_count, try_old_slot, &loop, 0);
	else
		bpf_loop(scratch->cache.depth / sizeof(__u64), try_word, &loop, 0);
	entry->frames_hash = frames_hash;
	wanted = (1ULL << (scratch->record.stack.kernel_count - 1U) % 64) - 1;
	if (scratch->cache.fits && scratch->cache.frames_found == wanted)
		return true;
	entry->slot_count = 0;
	return false;
}

/* Call with the frames of a real walk in the record. */
__noinline int cache_kernel_stack(struct scratch *scratch, __u64 key)
{
	struct cache_set *set = cache_set_at(CACHED_KERNEL_STACK, set_number(key));
	struct scratch *argument = scratch;
	struct cached_stack *entry;
	__u64 last;
	__u32 way;

	if (!scratch || !set || set->misses++ % MISSES_PER_FILL)
		return 0;
	last = scratch->record.stack.kernel_count - 1ULL;
	barrier_var(last);
	if (last >= CACHED_KERNEL_MAX_FRAMES ||
	    scratch->record.stack.frames[last] != scratch->cache.outermost ||
	    !open_kernel_stack(scratch, scratch->cache.depth))
		return 0;
	scratch->cache.hash = key;
	bpf_loop(last, mix_kernel_frame, &argument, 0);
	way = way_to_replace(set);
	if (set->ways[!way].frames_hash == scratch->cache.hash)
		way = !way;
	entry = &set->ways[way];
	if (!choose_kernel_slots(scratch, entry, scratch->cache.hash))
		return 0;
	entry->key = key;
	entry->fingerprint = kernel_fingerprint(scratch, entry);
	entry->flags = CACHED_USABLE;
	scratch->record.stack.kernel_entry = use_way(set, key, way);
	return 0;
}

__noinline int look_up_kernel_stack(struct scratch *scratch, __u64 key)
{
	struct cache_set *set = cache_set_at(CACHED_KERNEL_STACK, set_number(key));

	if (!scratch || !set)
		return false;
	for (__u32 way = 0; way < CACHE_WAYS; way++) {
		if (is_candidate(&set->ways[way], key) &&
		    kernel_entry_matches(scratch, &set->ways[way])) {
			scratch->record.stack.kernel_entry = use_way(set, key, way);
			return true;
		}
	}
	return false;
}

/* If the arguments are on the interrupt stack, its top word is the task's stack pointer. */
static __always_inline void find_task_stack_pointer(struct cache_work *work, __u64 task_stack)
{
	__u64 top_word = work->base | (STACK_PAGE_BYTES - sizeof(__u64));

	work->task_stack_pointer = work->base;
	work->interrupt_stack_bytes = 0;
	if (work->base >= task_stack && work->base < work->outermost_address)
		return;
	work->interrupt_stack_bytes = top_word - work->base;
	work->task_stack_pointer = kernel_word(top_word);
}

/* Returns false unless the stack is a system call's, as only those are worth an entry. */
static __always_inline bool start_kernel_check(struct scratch *scratch, struct task_struct *task,
					       const void *arguments)
{
	struct cache_work *work = &scratch->cache;
	__u64 task_stack = (__u64)task->stack;

	if (scratch->record.syscall == NO_SYSCALL)
		return false;
	/* Through memory, since the verifier allows no arithmetic between pointers. */
	work->base = (__u64)arguments;
	barrier();
	work->outermost_address = scratch->registers.pt_regs_address - sizeof(__u64);
	find_task_stack_pointer(work, task_stack);
	if (work->task_stack_pointer < task_stack ||
	    work->task_stack_pointer >= work->outermost_address)
		return false;
	work->depth =
		work->interrupt_stack_bytes + work->outermost_address - work->task_stack_pointer;
	if (work->depth > STACK_PAGE_BYTES)
		work->depth = STACK_PAGE_BYTES;
	work->outermost = kernel_word(work->outermost_address);
	return work->outermost;
}

static __always_inline __u64 kernel_stack_key(const struct scratch *scratch)
{
	const struct stack_record *record = &scratch->record;
	__u64 event = (__u64)record->syscall << 16 | record->run_state << 8 | record->header.type;

	return hash_mix(hash_mix(hash_start(scratch->registers.saved.ip), event),
			scratch->cache.interrupt_stack_bytes);
}

/* Call after load_task_registers(). */
static __always_inline void add_cached_kernel_stack(void *arguments, struct scratch *scratch,
						    struct task_struct *task)
{
	bool is_cacheable = settings.kernel_stacks && start_kernel_check(scratch, task, arguments);

	if (is_cacheable && look_up_kernel_stack(scratch, kernel_stack_key(scratch)))
		return;
	add_kernel_stack(arguments, &scratch->record.stack);
	if (is_cacheable)
		cache_kernel_stack(scratch, kernel_stack_key(scratch));
}

#else

static __always_inline void add_cached_kernel_stack(void *arguments, struct scratch *scratch,
						    struct task_struct *task
						    __attribute__((unused)))
{
	add_kernel_stack(arguments, &scratch->record.stack);
}

#endif
