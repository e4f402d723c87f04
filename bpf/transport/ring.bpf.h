/* The rings to user space: batched wake-ups, and a count of everything that does not fit. */
#pragma once

#include "bpf/abi/control.h"

const volatile struct settings settings = { 0 };
struct counters counters = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* Only on a machine with several. The first is `ring`. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_RINGS);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_RINGBUF);
			/* Only a pattern, so as small as any page size allows. */
			__uint(max_entries, 64 << 10);
		});
} rings SEC(".maps");

/* A producer keeps to one ring, so its records stay in order. May be NULL, for all the verifier
 * knows.
 */
static __always_inline void *ring_of(__u32 producer)
{
	__u32 number;

	if (settings.ring_count <= 1)
		return &ring;
	number = producer / CPUS_PER_RING % settings.ring_count;
	return bpf_map_lookup_elem(&rings, &number);
}

static __always_inline __u64 ring_used_bytes(void *ring_map)
{
	return bpf_ringbuf_query(ring_map, BPF_RB_AVAIL_DATA);
}

/* The drain also wakes by itself, so only a filling ring or an urgent record calls for it. */
static __always_inline __u64 ring_wakeup_flag(void *ring_map, bool urgent)
{
	if (counters.drain_woken || (!urgent && ring_used_bytes(ring_map) < RING_BYTES / 16))
		return BPF_RB_NO_WAKEUP;
	counters.drain_woken = 1;
	return BPF_RB_FORCE_WAKEUP;
}

/* Stamps and sends a record. Returns whether it fitted. */
static __always_inline bool ring_send(struct record_header *record, __u64 size, bool urgent)
{
	void *ring_map = ring_of(record->producer);
	__u64 flag;

	if (!ring_map)
		return false;
	flag = ring_wakeup_flag(ring_map, urgent);
	record->time = bpf_ktime_get_ns();
	if (!bpf_ringbuf_output(ring_map, record, size, flag))
		return true;
	/* A record that is refused wakes nobody. */
	if (flag == BPF_RB_FORCE_WAKEUP)
		counters.drain_woken = 0;
	return false;
}

static __always_inline void count_lost(enum lost_kind kind)
{
	__sync_fetch_and_add(&counters.lost[kind], 1);
}
