/* Threads mostly sleep and wake others where they did before, and a check is cheaper than a walk.
 *
 * A walk's result follows from where it starts and from a few words of the stack: the slots. An
 * entry lists them, with a fingerprint of what they held. If they hold that again, the walk would
 * give the same frames, so no entry can be stale. The frames themselves are kept in user space. */
#pragma once

#include "bpf/stack_record.bpf.h"

enum {
	CACHE_WAYS = 2,
	CACHE_SETS = STACK_CACHE_ENTRIES / CACHE_WAYS,
	SLOTS_PER_GROUP = 4,
	MAX_SLOTS = 128,
	/* A slot is an offset in bytes over 4. Words are aligned, so its lowest bit is free. */
	SLOT_UNIT_BYTES = 4,
	/* The word points into the stack, so it is compared as a distance. */
	SLOT_IS_RELATIVE = 1,
};

enum cached_stack_flags {
	/* User space has its frames. */
	CACHED_USABLE = 1 << 0,
	/* The walk used the first frame's value of this register. */
	CACHED_USES_FP = 1 << 1,
	CACHED_USES_LINK = 1 << 2,
};

struct cached_stack {
	/* Stands for where the walk started. */
	__u64 origin;
	__u64 fingerprint;
	/* For a kernel stack only. */
	__u64 frames_hash;
	__u16 slot_count;
	__u16 flags;
	__u16 slots[MAX_SLOTS];
};

struct cache_set {
	struct cached_stack ways[CACHE_WAYS];
	__u32 last_used_way;
	__u32 misses;
};

enum cached_stack_kind {
	CACHED_KERNEL_STACK,
	CACHED_USER_STACK,
	CACHED_KIND_COUNT,
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, CACHED_KIND_COUNT *CACHE_SETS);
	__type(key, __u32);
	__type(value, struct cache_set);
} stack_cache SEC(".maps");

static __always_inline __u32 set_number(__u64 origin)
{
	return (origin >> 32) % CACHE_SETS;
}

static __always_inline struct cache_set *cache_set_at(enum cached_stack_kind kind, __u32 number)
{
	__u32 key = kind * CACHE_SETS + number;

	return bpf_map_lookup_elem(&stack_cache, &key);
}

/* The number by which records refer to an entry. */
static __always_inline __u8 use_way(struct cache_set *set, __u64 origin, __u32 way)
{
	set->last_used_way = way;
	return set_number(origin) * CACHE_WAYS + way + 1;
}

static __always_inline __u32 way_to_replace(const struct cache_set *set)
{
	return !set->last_used_way;
}

static __always_inline bool is_candidate(const struct cached_stack *entry, __u64 origin)
{
	return entry->origin == origin && entry->flags & CACHED_USABLE;
}

/* For an entry whose frames did not reach user space. */
static __always_inline void forget_entry(enum cached_stack_kind kind, __u8 number)
{
	struct cache_set *set = number ? cache_set_at(kind, (number - 1U) / CACHE_WAYS) : NULL;

	if (set)
		set->ways[(number - 1U) % CACHE_WAYS].flags = 0;
}

static __always_inline bool add_slot(struct cached_stack *entry, __u64 offset, __u16 flag)
{
	__u64 count = entry->slot_count;

	barrier_var(count);
	if (count >= MAX_SLOTS || offset % sizeof(__u64) || offset / SLOT_UNIT_BYTES > 0xffff)
		return false;
	entry->slots[count] = offset / SLOT_UNIT_BYTES | flag;
	entry->slot_count++;
	return true;
}

static __always_inline __u64 slot_offset(__u16 slot)
{
	return (__u64)(slot & ~SLOT_IS_RELATIVE) * SLOT_UNIT_BYTES;
}

struct slot_loop {
	struct scratch *scratch;
	struct cached_stack *entry;
};

/* Several to a call, since with Spectre mitigations a return costs more than the work. */
static long mix_slot_group(__u64 group, struct slot_loop *loop)
{
	struct unwind_memory *memory = &loop->scratch->walker.memory;
	struct cache_work *work = &loop->scratch->cache;
	const struct cached_stack *entry = loop->entry;

	barrier_var(group);
	if (group >= MAX_SLOTS / SLOTS_PER_GROUP)
		return 1;
#pragma nounroll
	for (__u64 member = 0; member < SLOTS_PER_GROUP; member++) {
		__u64 index = group * SLOTS_PER_GROUP + member;
		__u16 slot = entry->slots[index];
		__u64 address = work->base + slot_offset(slot);

		if (index >= entry->slot_count)
			return 1;
		if (!window_read(memory, address, &work->word) &&
		    unwind_read(memory, address, &work->word)) {
			work->hash = 0;
			return 1;
		}
		work->word -= work->base * (slot & SLOT_IS_RELATIVE);
		work->hash = hash_mix(work->hash, work->word & settings.code_mask);
	}
	return 0;
}

/* Of what the entry's slots hold now, counted from scratch->cache.base. 0 if one is unreadable. */
__noinline __u64 take_fingerprint(struct scratch *scratch, struct cached_stack *entry, __u64 seed)
{
	struct slot_loop loop = { scratch, entry };

	if (!scratch || !entry)
		return 0;
	scratch->cache.hash = hash_start(seed);
	bpf_loop((entry->slot_count + SLOTS_PER_GROUP - 1U) / SLOTS_PER_GROUP, mix_slot_group,
		 &loop, 0);
	return scratch->cache.hash;
}
