/* The ring to user space: batched wake-ups, and a count of everything that does not fit. */
#pragma once

#include "bpf/control.h"

const volatile struct settings settings = { 0 };
struct counters counters = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

static __always_inline __u64 ring_used_bytes(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* The drain also wakes by itself, so only a filling ring or an urgent record calls for it. */
static __always_inline __u64 ring_wakeup_flag(bool urgent)
{
	if (counters.drain_woken || (!urgent && ring_used_bytes() < settings.ring_bytes / 16))
		return BPF_RB_NO_WAKEUP;
	counters.drain_woken = 1;
	return BPF_RB_FORCE_WAKEUP;
}

/* Stamps and sends a record. Returns whether it fitted. */
static __always_inline bool ring_send(struct record_header *record, __u64 size, bool urgent)
{
	__u64 flag = ring_wakeup_flag(urgent);

	record->time = bpf_ktime_get_ns();
	if (!bpf_ringbuf_output(&ring, record, size, flag))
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
