/* Caches off-CPU and waker stacks. They mostly repeat, and a check is cheaper than a walk.
 *
 * A walk's result follows from where it starts and from a few words of the stack: the slots. An
 * entry lists them, with a fingerprint of what they held. If they hold that again, the walk would
 * give the same frames, so no entry can be stale. The frames themselves are kept in user space. */
#pragma once

#include "bpf/stack/record.bpf.h"

enum {
	CACHE_WAYS = 2,
	CACHE_SETS = STACK_CACHE_ENTRIES / CACHE_WAYS,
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
	/* A hash of where the walk started. */
	__u64 key;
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

static __always_inline __u32 set_number(__u64 key)
{
	return (key >> 32) % CACHE_SETS;
}

static __always_inline struct cache_set *cache_set_at(enum cached_stack_kind kind, __u32 number)
{
	__u32 index = kind * CACHE_SETS + number;

	return bpf_map_lookup_elem(&stack_cache, &index);
}

/* The number by which records refer to an entry. */
static __always_inline __u8 use_way(struct cache_set *set, __u64 key, __u32 way)
{
	set->last_used_way = way;
	return set_number(key) * CACHE_WAYS + way + 1;
}

static __always_inline __u32 way_to_replace(const struct cache_set *set)
{
	return !set->last_used_way;
}

static __always_inline bool is_candidate(const struct cached_stack *entry, __u64 key)
{
	return entry->key == key && entry->flags & CACHED_USABLE;
}

/* For an entry whose frames did not reach user space. */
static __always_inline void invalidate_entry(enum cached_stack_kind kind, __u8 number)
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
