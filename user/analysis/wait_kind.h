/* What a thread was waiting for, in a plain word. */
#pragma once

#include "capture/catalog.h"
#include "capture/event.h"

enum wait_kind {
	WAIT_OTHER,
	WAIT_LOCK,
	WAIT_SLEEP,
	WAIT_DISK,
	WAIT_PAGE_FAULT,
	WAIT_PIPE,
	WAIT_NETWORK,
	WAIT_POLL,
	WAIT_CHILD,
	WAIT_TERMINAL,
	WAIT_SIGNAL,
	WAIT_STOPPED,
	/* These are waits for a CPU: after a wake-up, after losing it, and for a cgroup's quota. */
	WAIT_QUEUED,
	WAIT_PREEMPTED,
	WAIT_THROTTLED,
	WAIT_KIND_COUNT,
};

extern const char *const wait_kind_names[WAIT_KIND_COUNT];

static inline bool wait_is_for_cpu(enum wait_kind kind)
{
	return kind >= WAIT_QUEUED;
}

/* From the kernel frames, or failing that the thread's state or system call. `arch` is the
 * recording's. */
enum wait_kind wait_kind_of(const struct catalog *catalog, uint32_t stack, enum thread_state state,
			    const char *arch, int32_t syscall);

/* Does the same for a stream of events, and remembers each stack. Set `catalog` in a zeroed one. */
struct wait_classifier {
	const struct catalog *catalog;
	char arch[16];
	/* By stack: its kind plus 1, once known. */
	VECTOR(uint8_t) kinds;
};

/* Takes every event. */
void wait_classifier_add(struct wait_classifier *classifier, const struct event *event);

/* WAIT_OTHER if its kernel frames do not tell. */
enum wait_kind wait_classifier_kind_of_stack(struct wait_classifier *classifier, uint32_t stack);

/* What a switch-out or EVENT_ASLEEP blocks on; WAIT_OTHER for any other event. */
enum wait_kind wait_classifier_kind(struct wait_classifier *classifier, const struct event *event);

void wait_classifier_free(struct wait_classifier *classifier);
