/* Turns events into the backlog's records, which need no catalog. It runs on the events' thread. */
#pragma once

#include <stdatomic.h>

#include "analysis/thread_states.h"
#include "capture/live_sink.h"
#include "tracy/addresses.h"
#include "tracy/backlog.h"
#include "tracy/wire.h"

struct feed {
	struct live_sink live;
	const struct catalog *catalog;
	struct backlog *backlog;
	struct address_table *table;
	bool outline_target;

	/* Once this is set, any thread may read the two below. */
	atomic_bool described;
	struct welcome welcome;
	struct source_finder *sources;

	struct thread_states states;
	/* By the catalog's number of a frame; 0 until it has one. */
	VECTOR(uint64_t) addresses;
	struct buffer records;
	struct event_count count;
	bool started;
	uint64_t first_time;
	uint64_t last_time;
	/* Makes recordings that are read together consecutive in time. */
	uint64_t time_shift;
};

/* The arguments are borrowed. */
void feed_init(struct feed *feed, const struct catalog *catalog, struct backlog *backlog,
	       struct address_table *table);

void feed_free(struct feed *feed);
