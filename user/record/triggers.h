/* Notices waits and zones that last too long. One thread at a time. */
#pragma once

#include "analysis/wait_kind.h"
#include "capture/roster.h"

enum trigger_subject {
	TRIGGER_ANY_WAIT,
	TRIGGER_WAIT_OF_KIND,
	TRIGGER_ZONE,
};

struct trigger {
	enum trigger_subject subject;
	enum wait_kind wait_kind;
	uint64_t threshold_ns;
	/* For the thread's name, a function in the wait's stack, or the zone's name. May be NULL.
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

/* Set all but the last in a zeroed one; embed it, and get back to the whole with CONTAINER_OF. */
struct trigger_watch {
	const struct trigger_list *triggers;
	struct roster *roster;
	/* The recording's. */
	const char *arch;
	/* A stall is told of when it ends; one that lasts this long, also before that. */
	uint64_t patience_ns;
	void (*fire)(struct trigger_watch *watch, const struct stall *stall);

	uint64_t looked_at;
};

/* Takes every event, just before the roster does. */
void trigger_watch_add(struct trigger_watch *watch, const struct event *event);

/* Looks for stalls that have not ended. */
void trigger_watch_advance(struct trigger_watch *watch, uint64_t now);
