/* What the one-screen summary needs. It is gathered either as the events of a live recording come,
 * in memory that stays flat, or from a selection. */
#pragma once

#include "analysis/selection.h"
#include "analysis/sites.h"
#include "analysis/tally.h"

struct wait_site {
	/* 0 for a wait for a CPU: where a thread was preempted says nothing. */
	uint32_t site;
	uint32_t kind;
};

struct wait_waker {
	struct wait_site wait;
	uint32_t source;
	/* 0 unless a thread did it. */
	uint32_t thread_name;
	uint32_t outside;
	uint32_t site;
};

struct wait_row {
	struct wait_site at;
	uint64_t ns;
	uint64_t count;
	uint64_t longest_ns;
	/* The part that held nobody up. docs/reading.md has the rule. */
	uint64_t parked_ns;
	/* The one that ended most of the time, and how much; NULL if none is known. */
	const struct wait_waker *waker;
	uint64_t waker_ns;
};

static inline bool wait_row_is_parked(const struct wait_row *row)
{
	return row->parked_ns > row->ns - row->ns / 10;
}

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
	VECTOR(struct wait_row) waits;

	/* Nanoseconds by wait_waker, and by wait_site: all, the parked, and what is parked if
	 * enough threads share it. */
	struct tally wakers;
	struct tally wait_times;
	struct tally parked_times;
	struct tally pooled_times;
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
