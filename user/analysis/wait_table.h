/* What tells one wait from another, and a table that sums waits by that, finds each row's chief
 * waker, and ranks the rows. The summary, `report`, `top` and the page all group waits by this. */
#pragma once

#include "analysis/sites.h"
#include "analysis/span.h"

struct wait_site {
	/* 0 for a wait for a CPU: where a thread was preempted says nothing. */
	uint32_t site;
	uint32_t kind;
};

struct wait_waker {
	/* An enum wake_source, or WAKE_UNKNOWN. */
	uint32_t source;
	/* A text of the sites; 0 unless a thread did it. */
	uint32_t thread_name;
	uint32_t outside;
	uint32_t site;
};

/* It has no padding, so its bytes can be a key. */
struct wait {
	struct wait_site at;
	struct wait_waker waker;
};

/* Of a span that is off the CPU. Its two sites are still stacks, for sites_add(). */
static inline struct wait wait_of_span(const struct span *span, uint32_t waker_name,
				       bool waker_is_outside)
{
	struct wait wait = { .at.kind = span->wait, .waker.source = WAKE_UNKNOWN };

	if (span->state != INTERVAL_WAITING)
		return wait;
	wait.at.site = span->stack;
	wait.waker.source = span->wake_source;
	if (span->waker) {
		wait.waker.thread_name = waker_name;
		wait.waker.outside = waker_is_outside;
		wait.waker.site = waker_is_outside ? 0 : span->waker_stack;
	}
	return wait;
}

static inline bool wait_is_ended_by_target(const struct wait *wait)
{
	return wait->waker.thread_name && !wait->waker.outside;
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

struct wait_row {
	struct wait_site at;
	struct wait_sum sum;
	/* The part that held nobody up. docs/report.md has the rule. */
	uint64_t parked_ns;
	/* The one that ended most of the time, at its commonest site, and how much it ended from
	 * any; NULL if none is known. */
	const struct wait_waker *waker;
	uint64_t waker_ns;

	/* What is parked as well if enough threads share it. */
	uint64_t pooled_ns;
	uint64_t pooled_threads;
};

static inline bool wait_row_is_parked(const struct wait_row *row)
{
	return row->parked_ns > row->sum.ns - row->sum.ns / 10;
}

/* A zeroed one is empty. Its items are in order of first appearance until it is ranked. */
struct wait_table {
	struct wait_row *items;
	size_t count;
	size_t capacity;

	struct hash_map rows_by_site;
	VECTOR(struct waker_count) wakers;
	struct hash_map wakers_by_key;
};

/* Returns the row's index. */
uint32_t wait_table_add(struct wait_table *table, const struct wait *wait,
			const struct wait_sum *sum);

/* What matters most comes first. Nothing may be added afterwards. */
void wait_table_rank(struct wait_table *table, const struct sites *sites);

void wait_table_free(struct wait_table *table);
