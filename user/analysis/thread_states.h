/* Cuts each thread's life into intervals of running, runnable and waiting, as the events come. */
#pragma once

#include "analysis/wait_kind.h"
#include "base/hash_map.h"
#include "capture/event.h"

enum interval_kind {
	INTERVAL_RUNNING,
	INTERVAL_RUNNABLE,
	INTERVAL_WAITING,
	/* Events were lost. */
	INTERVAL_UNKNOWN,
	INTERVAL_KIND_COUNT,
};

extern const char *const interval_kind_names[INTERVAL_KIND_COUNT];

struct waker {
	bool known;
	enum wake_source source;
	/* The rest is set if a thread did it. */
	uint32_t thread_id;
	bool outside;
	char name[THREAD_NAME_BYTES];
	uint64_t label;
};

struct interval {
	enum interval_kind kind;
	uint32_t thread_id;
	char thread_name[THREAD_NAME_BYTES];
	uint64_t start;
	uint64_t end;
	/* Where it runs, or else where it last ran. */
	uint32_t cpu;
	/* How it left the CPU, or how it was found. */
	enum thread_state state;
	/* Runnable since it was woken or created, rather than since it lost the CPU. */
	bool queued;
	/* Of the place where the thread left the CPU; 0 if it is running, or that is unknown. */
	uint64_t label;
	/* Of a wait, and of the runnable interval after it. */
	struct waker waker;
};

/* What the thread waited for. `blocked_on` is what its stack and system call say. */
enum wait_kind interval_wait_kind(const struct interval *interval, enum wait_kind blocked_on);

/* Set either function in a zeroed one; embed it, and get back to the whole with CONTAINER_OF. */
struct thread_states {
	/* Names an event's stack by something that outlasts EVENT_FORGET_STACKS. */
	uint64_t (*label)(struct thread_states *states, const struct event *event);
	void (*interval_ended)(struct thread_states *states, const struct interval *interval);

	bool has_scheduler_events;
	struct hash_map threads;
	/* The span of all scheduler losses so far; `losses_until` is 0 if there are none. */
	uint64_t losses_since;
	uint64_t losses_until;
	/* Runs that no switch began, though no event was lost. */
	uint64_t missing_switches;
};

/* Takes every event. EVENT_STOP ends the intervals that are still open, and frees everything. */
void thread_states_add(struct thread_states *states, const struct event *event);
