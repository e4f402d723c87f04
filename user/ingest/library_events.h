/* Merges the events of programs that use libbpfprof into the recording, by time.
 *
 * The rings are read in place, on the recorder's thread: before each of the kernel's records, it
 * takes whatever is older. So threads and mappings are as they were when the event happened. */
#pragma once

#include "ingest/marks.h"
#include "ingest/ring_offers.h"

struct library_events {
	/* Lifecycle events must go through this sink, so that zones end before their thread
	 * does. */
	struct sink lifecycle;
	struct mark_builder marks;
	struct ring_offers offers;
	const struct warner *warner;

	VECTOR(struct ring_source *) sources;
	struct time_heap ready;
	/* When the rings were last polled, and the time before that. */
	uint64_t horizon;
	uint64_t last_horizon;
	/* Events lost between those two. */
	uint64_t lost;
};

/* All borrowed. `listener` is the launch's socket, or -1. */
void library_events_init(struct library_events *events, int listener, struct task_table *tasks,
			 struct sink *sink, const struct warner *warner);

/* Sends the events up to `time`. Every record of the kernel's before it must have been dealt with.
 */
void library_events_advance(struct library_events *events, uint64_t time);

/* Call when the process may have just become known. */
void library_events_notice_process(struct library_events *events, pid_t pid);

/* Sends the rest, and ends the zones that are open. */
void library_events_finish(struct library_events *events, uint64_t time);

void library_events_free(struct library_events *events);
