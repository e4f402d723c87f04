/* The rings to user space: batched wake-ups, and a count of everything that does not fit. */
#pragma once

#include "bpf/abi/control.h"

const volatile struct settings settings = { 0 };
struct counters counters = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* Created only if there are several rings. The first is `ring`. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_RINGS);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_RINGBUF);
			/* Template for the inner maps; 64 KiB suits every page size. */
			__uint(max_entries, 64 << 10);
		});
} rings SEC(".maps");

/* A producer keeps to one ring, so its records stay in order. Never NULL, but the verifier needs a
 * check.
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

/* The drain also polls on a timer, so only a filling ring or an urgent record wakes it. */
static __always_inline __u64 ring_wakeup_flag(void *ring_map, bool urgent)
{
	if (counters.drain_woken || (!urgent && ring_used_bytes(ring_map) < RING_BYTES / 16))
		return BPF_RB_NO_WAKEUP;
	counters.drain_woken = 1;
	return BPF_RB_FORCE_WAKEUP;
}

/* Timestamps and sends a record. Returns whether it fitted. */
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
	/* A failed bpf_ringbuf_output() wakes nobody. */
	if (flag == BPF_RB_FORCE_WAKEUP)
		counters.drain_woken = 0;
	return false;
}

static __always_inline void count_lost(enum lost_kind kind)
{
	__sync_fetch_and_add(&counters.lost[kind], 1);
}
