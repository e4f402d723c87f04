/* Tells a wait for something that another thread holds from a wait for work, and finds the holder.
 *
 * Threads that share a lock wait at one place and wake one another. Each such wake-up is a
 * handover: the waker held the lock since its own wait there ended, and before that its own waker
 * did. In an idle pool that chain leads to a thread that never waits there, or to nobody.
 *
 * A verdict depends only on what came before it, so no filter can change it. docs/report.md has the
 * rules. One thread at a time. */
#pragma once

#include "analysis/thread_states.h"

struct span;

enum {
	/* A place's number takes no more. */
	PLACE_BITS = 24,
};

/* Set `catalog` in a zeroed one. */
struct contention {
	const struct catalog *catalog;

	/* A place is a user stack at which threads wait for a lock or in a poll. */
	VECTOR(struct place) places;
	struct hash_map places_by_hash;
	struct hash_map places_by_stack;
	struct hash_map resource_roles;
	struct hash_map threads;
	/* A label names a thread by its tid, since readers renumber ids. */
	struct hash_map ids_by_tid;
	/* A ring of the latest. */
	struct handover *handovers;
	uint64_t handover_count;
	uint64_t restarted_at;
};

/* The number of a wait's place, which outlasts the catalog's numbers; 0 if it needs none. */
uint32_t contention_place(struct contention *contention, enum wait_kind kind,
			  const struct event *event);

void contention_add_sample(struct contention *contention, const struct event *event);

/* Takes each wait as it ends, and sets the span's verdict and holder. The span's times are not
 * read.
 */
void contention_judge(struct contention *contention, const struct interval *wait, uint32_t place,
		      struct span *span);

void contention_end_thread(struct contention *contention, uint32_t thread_id);

/* Drops the evidence so far, and the catalog's numbers. Call wherever a reader may start to read,
 * so that what it skipped cannot change a verdict. */
void contention_restart(struct contention *contention, uint64_t time);

void contention_free(struct contention *contention);
