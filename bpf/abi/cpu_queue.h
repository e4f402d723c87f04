/* A per-CPU queue to user space, for the small records that make up nearly all of a recording. It
 * has one producer and one consumer, so it needs neither a BPF ring's spinlock nor its helper
 * calls. */
#pragma once

#include "bpf/abi/types.h"

enum {
	CPU_QUEUE_BYTES = 256 << 10,
	/* About 120 frames. */
	QUEUE_RECORD_MAX_BYTES = 1024,
	/* The word that holds its size, and the record. */
	QUEUE_ENTRY_MAX_BYTES = sizeof(__u64) + QUEUE_RECORD_MAX_BYTES,
	CACHE_LINE_BYTES = 64,
};

/* Positions count bytes from the start of the recording. */
struct cpu_queue {
	__u64 producer_position;
	/* Keeps the two positions' cache lines apart. */
	__u8 gap[CACHE_LINE_BYTES];
	__u64 consumer_position;
	/* An entry starts at its position modulo the size, and never wraps: one that crosses the
	 * end continues in the spare bytes. */
	__u64 words[(CPU_QUEUE_BYTES + QUEUE_ENTRY_MAX_BYTES) / sizeof(__u64)];
};

SHARED_INLINE __u64 *cpu_queue_entry_at(struct cpu_queue *queue, __u64 position)
{
	return &queue->words[position % CPU_QUEUE_BYTES / sizeof(__u64)];
}
