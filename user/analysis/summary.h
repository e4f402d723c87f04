/* What the one-screen summary needs. It is gathered either as the events of a live recording come,
 * in memory that stays flat, or from a selection. */
#pragma once

#include "analysis/selection.h"
#include "analysis/sites.h"
#include "analysis/tally.h"
#include "analysis/wait_table.h"

/* The threads that ended with one name. */
struct thread_group {
	uint32_t name;
	uint64_t threads;
	uint64_t samples;
	uint64_t time_ns[INTERVAL_KIND_COUNT];
};

struct summary {
	struct sink sink;
	const struct totals *totals;
	/* Threads' names are among its texts. */
	struct sites sites;

	/* These are complete, and sorted with what matters most first, after summary_finish(). */
	uint64_t samples;
	VECTOR(struct thread_group) groups;
	/* Samples by site number, and by a site that holds only its leaf. */
	struct tally cpu_sites;
	struct tally cpu_leaves;
	struct wait_table waits;

	VECTOR(uint64_t) samples_by_site;
	bool nothing_is_parked;
	/* By thread id; each joins its group once it has ended. */
	struct hash_map live_threads;
	struct hash_map groups_by_name;

	/* For a live recording. */
	struct totals live_totals;
	struct thread_states states;
	struct wait_classifier classifier;
};

/* For a live recording, whose events go to `sink`, with their stacks in this catalog. */
struct summary *summary_new(const struct catalog *catalog);

/* Call once, after the last event. */
void summary_finish(struct summary *summary);

/* Already finished. It covers the threads' whole time, or in the critical view the path. */
struct summary *summary_of_selection(const struct selection *selection);

void summary_free(struct summary *summary);
