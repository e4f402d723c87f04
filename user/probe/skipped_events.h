/* Adds the recursion misses of the recorder's programs to the loss counters. The kernel does not
 * say which task missed, so each counts as the target's. */
#pragma once

#include <pthread.h>

#include "bpf/abi/control.h"
#include "probe/drain.h"
#include "probe/recorder_programs.h"

struct skipped_events {
	struct drain_source source;
	pthread_mutex_t lock;
	/* NULL once stopped. */
	const struct recorder_programs *programs;
	uint64_t next_check;
	unsigned int polls;
	uint64_t min_task_misses;
	uint64_t counted[LOST_KIND_COUNT];
};

/* Before the rings are added to the drain, since they report the counts. */
void skipped_events_start(struct skipped_events *skipped, const struct recorder_programs *programs,
			  struct drain *drain);

/* Takes the final count. Call after the programs are detached, and before they are freed. */
void skipped_events_stop(struct skipped_events *skipped);
