/* Sums waits by their place, finds each place's chief waker, and ranks them. */
#pragma once

#include "analysis/wait_kind.h"

struct wait_site {
	/* 0 for a wait for a CPU: where a thread was preempted says nothing. */
	uint32_t site;
	uint32_t kind;
};

struct wait_waker {
	enum wake_source source;
	/* A number of the caller's own; 0 unless a thread did it. */
	uint32_t thread_name;
	bool outside;
	uint32_t site;
};

struct wait_row {
	struct wait_site at;
	uint64_t ns;
	uint64_t count;
	uint64_t longest_ns;
	/* The part that held nobody up. docs/reading.md has the rule. */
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
	return row->parked_ns > row->ns - row->ns / 10;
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

/* `waker` may be NULL. Returns the row's place. */
uint32_t wait_table_add(struct wait_table *table, struct wait_site at, uint64_t ns,
			const struct wait_waker *waker);

/* What matters most comes first. Nothing may be added afterwards. */
void wait_table_rank(struct wait_table *table);

void wait_table_free(struct wait_table *table);
