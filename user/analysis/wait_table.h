/* What tells one wait from another, and a table that sums waits by that, finds each row's chief
 * waker, holder and resource, and ranks the rows. The summary, `report`, `top` and the page all
 * group waits by this. */
#pragma once

#include "analysis/sites.h"
#include "analysis/timeline.h"

struct wait_site {
	/* 0 for a wait for a CPU: where a thread was preempted says nothing. */
	uint32_t site;
	uint32_t kind;
};

struct wait_thread {
	/* A text of the sites; 0 for no thread. */
	uint32_t name;
	uint32_t outside;
	uint32_t pid;
	uint32_t tid;
};

static inline struct wait_thread
wait_thread_at(struct sites *sites, const struct timeline *timeline, uint32_t number, uint64_t time)
{
	const struct timeline_thread *thread = &timeline->threads.items[number];

	return (struct wait_thread){
		interner_add_lasting_text(&sites->names, thread_name_at(thread, time)),
		thread->outside, timeline->processes.items[thread->process].pid, thread->tid
	};
}

/* What ended a wait, or the thread that held it up. */
struct wait_party {
	/* An enum wake_source; WAKE_UNKNOWN if there is no such party. */
	uint32_t source;
	struct wait_thread thread;
	uint32_t site;
	/* Of a holder: it was itself waiting at that site. */
	uint32_t is_blocked;
};

/* It has no padding, so its bytes can be a key. */
struct wait {
	struct wait_site at;
	uint32_t resource;
	uint32_t is_contention;
	struct wait_party waker;
	struct wait_party holder;
};

/* Of a span that is off the CPU. Its sites are still stacks, for sites_add(), and its resource is
 * for sites_add_resource(). The threads count only if the span has them. */
static inline struct wait wait_of_span(const struct span *span, const struct wait_thread *waker,
				       const struct wait_thread *holder)
{
	struct wait wait = { .at.kind = span->wait,
			     .resource = span->resource,
			     .waker.source = WAKE_UNKNOWN,
			     .holder.source = WAKE_UNKNOWN };

	if (span->state != INTERVAL_WAITING)
		return wait;
	wait.at.site = span->stack;
	wait.is_contention = span->is_contention;
	wait.waker.source = span->wake_source;
	if (span->waker) {
		wait.waker.thread = *waker;
		wait.waker.site = waker->outside ? 0 : span->waker_stack;
	}
	if (span->holder && holder->name)
		wait.holder = (struct wait_party){ WAKE_THREAD, *holder, span->holder_stack,
						   span->holder_waits };
	return wait;
}

static inline bool wait_is_ended_by_target(const struct wait *wait)
{
	return wait->waker.thread.name && !wait->waker.thread.outside;
}

struct wait_sum {
	uint64_t ns;
	uint64_t count;
	uint64_t longest_ns;
};

static inline void wait_sum_add(struct wait_sum *sum, const struct wait_sum *more)
{
	sum->ns += more->ns;
	sum->count += more->count;
	sum->longest_ns = MAX(sum->longest_ns, more->longest_ns);
}

/* Threads of one name count as one party. */
struct chief_party {
	/* The one with most of the time, as its commonest thread and at its commonest site. Its
	 * source is WAKE_UNKNOWN if there is none. */
	struct wait_party party;
	uint64_t ns;
	/* Of all the parties together. */
	uint64_t all_ns;
	bool has_other_threads;
};

static inline bool chief_is_known(const struct chief_party *chief)
{
	return chief->party.source != WAKE_UNKNOWN;
}

struct wait_row {
	struct wait_site at;
	struct wait_sum sum;
	/* The part that held nobody up. docs/report.md has the rule. */
	uint64_t parked_ns;
	uint64_t contention_ns;
	struct chief_party waker;
	struct chief_party holder;
	/* The one that it waited on longest, or 0. */
	uint32_t resource;
	uint64_t resource_ns;

	/* What is parked as well if enough threads share it. */
	uint64_t pooled_ns;
	uint64_t pooled_threads;
};

static inline bool wait_row_is_parked(const struct wait_row *row)
{
	return row->parked_ns > row->sum.ns - row->sum.ns / 10;
}

struct party_counts {
	VECTOR(struct party_count) counts;
	struct hash_map by_key;
};

/* A zeroed one is empty. Its items are in order of first appearance until it is ranked. */
struct wait_table {
	struct wait_row *items;
	size_t count;
	size_t capacity;

	struct hash_map rows_by_site;
	struct party_counts wakers;
	struct party_counts holders;
	/* Nanoseconds, by a row's first index and a resource. */
	struct hash_map resource_ns;
};

/* Returns the row's index. */
uint32_t wait_table_add(struct wait_table *table, const struct wait *wait,
			const struct wait_sum *sum);

/* Completes the rows. Nothing may be added afterwards. */
void wait_table_finish(struct wait_table *table);

/* What matters most comes first. `sites` is NULL if the rows' sites stand for something else. */
void wait_table_rank(struct wait_table *table, const struct sites *sites);

void wait_table_free(struct wait_table *table);
