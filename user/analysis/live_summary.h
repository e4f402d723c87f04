/* What a recording ends with: its summary, its stalls and its heaviest processes. They are gathered
 * as the events come, in flat memory, whatever is stored. One thread at a time. */
#pragma once

#include "analysis/breakdown.h"
#include "analysis/live_stalls.h"
#include "analysis/summary.h"

enum {
	LIVE_HEAVIEST_PROCESSES = 4,
};

struct process_sums {
	struct timeline_process facts;
	/* Its weight is in samples. */
	struct breakdown_row row;

	/* Holds the command of `facts`. */
	char *command;
	/* Those not yet retired. */
	uint32_t live_threads;
};

struct live_summary {
	struct sink sink;
	/* These are complete after live_summary_finish(). Times count from the start. */
	struct summary *summary;
	struct live_stalls stalls;
	VECTOR(struct process_sums *) heaviest;

	struct totals totals;
	struct thread_states states;
	struct span_maker maker;
	uint64_t start;
	/* Both by id. */
	struct hash_map threads;
	struct hash_map processes;
};

/* The events go to `sink`, with their stacks in this catalog. */
struct live_summary *live_summary_new(const struct catalog *catalog);

/* Call once, after the last event. */
void live_summary_finish(struct live_summary *live);

void live_summary_free(struct live_summary *live);
