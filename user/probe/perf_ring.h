/* Perf events and their rings. All of ours use CLOCK_MONOTONIC and the same record layout. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "probe/drain.h"
#include "target/proc.h"

/* Starts each sample's body, and ends every other record. */
struct perf_identity {
	/* These two only with PERF_SAMPLE_TID, for which the kernel would look them up at every
	 * tick. */
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
	/* Of the event that we opened, even if a child inherited it. */
	uint64_t event_id;
	uint32_t cpu;
	uint32_t reserved;
};

struct perf_ring {
	struct drain_source source;
	/* NULL while there is none. */
	struct perf_event_mmap_page *control;
	size_t data_bytes;
};

/* A disabled CPU clock that also reports code mappings and execs. */
struct perf_event_attr perf_clock_attributes(uint64_t period_ns);

/* -1, with errno set, on failure. */
int perf_open(const struct perf_event_attr *attributes, pid_t tid, int cpu);

/* An empty source, until it is mapped. */
void perf_ring_init(struct perf_ring *ring);

/* Takes a smaller size, down to `min_bytes`, if locked memory is short. Returns 0 or a negative
 * errno. Sizes are powers of two. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t wanted_bytes, size_t min_bytes);
void perf_ring_unmap(struct perf_ring *ring);

const struct perf_identity *perf_record_identity(const struct perf_event_header *record);

/* From a PERF_RECORD_MMAP2 or a PERF_RECORD_COMM. */
pid_t perf_record_pid(const struct perf_event_header *record);

/* From a PERF_RECORD_MMAP2; the path points into the record. */
struct code_mapping perf_record_mapping(const struct perf_event_header *record);

/* From a PERF_RECORD_LOST. */
uint64_t perf_record_lost_count(const struct perf_event_header *record);
