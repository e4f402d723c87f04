/* A CPU's own way to user space, for the small records that make up nearly all of a recording. It
 * has one writer and one reader, so it needs none of a ring's lock and calls. */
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
	__u64 produced;
	/* Keeps the writer's and the reader's cache lines apart. */
	__u8 gap[CACHE_LINE_BYTES];
	__u64 consumed;
	/* An entry starts at its position modulo the size, and never wraps: the last of a lap runs
	 * on into the spare bytes. */
	__u64 words[(CPU_QUEUE_BYTES + QUEUE_ENTRY_MAX_BYTES) / sizeof(__u64)];
};

SHARED_INLINE __u64 *cpu_queue_entry_at(struct cpu_queue *queue, __u64 position)
{
	return &queue->words[position % CPU_QUEUE_BYTES / sizeof(__u64)];
}
