/* Notices waits and zones that last too long. One thread at a time. */
#pragma once

#include "analysis/live_threads.h"
#include "analysis/span.h"

enum trigger_subject {
	TRIGGER_ANY_WAIT,
	TRIGGER_WAIT_OF_KIND,
	TRIGGER_ZONE,
};

struct trigger {
	enum trigger_subject subject;
	enum wait_kind wait_kind;
	uint64_t threshold_ns;
	/* For the thread's name, a function in the wait's stack, its resource, or the zone's name.
	 * May be NULL.
	 */
	const char *glob;
};

struct trigger_list {
	struct trigger *items;
	size_t count;
	size_t capacity;
};

struct stall {
	uint64_t start;
	uint64_t end;
	/* Printable, such as "worker (tid 7) waited 201 ms (lock) in flush, woken by main". */
	const char *description;
};

/* Set the first three and call trigger_watch_init(). Embed it, and get back to the whole with
 * CONTAINER_OF. */
struct trigger_watch {
	const struct trigger_list *triggers;
	/* A stall fires when it ends, and also once it has lasted this long. */
	uint64_t timeout_ns;
	void (*fire)(struct trigger_watch *watch, const struct stall *stall);

	/* The owner may replay these. */
	struct live_threads threads;
	uint64_t looked_at;
	/* Only for a trigger on locks, which may be waited for in a poll. */
	struct thread_states judged_states;
	struct span_maker maker;
	/* By thread, if its last wait was contention: the holder's id plus 1. */
	struct hash_map contended;
};

void trigger_watch_init(struct trigger_watch *watch, struct catalog *catalog);

/* Takes every event. */
void trigger_watch_add(struct trigger_watch *watch, const struct event *event);

/* Looks for stalls that have not ended. */
void trigger_watch_advance(struct trigger_watch *watch, uint64_t now);

void trigger_watch_free(struct trigger_watch *watch);
