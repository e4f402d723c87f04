/* The thread state machine: cuts each thread's life into intervals of running, runnable and
 * waiting, as the events come. Reports, `top`, triggers, rotation and Tracy all take states from
 * it. */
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
	uint32_t pid;
	uint32_t tid;
	bool outside;
	char name[THREAD_NAME_BYTES];
	uint64_t label;
};

/* "a timer", "an interrupt" or the thread's name, which may hold any bytes. */
const char *waker_text(const struct waker *waker);

struct interval {
	enum interval_kind kind;
	uint32_t thread_id;
	char thread_name[THREAD_NAME_BYTES];
	uint64_t start;
	uint64_t end;
	/* Off the CPU: the time of its switch-out or creation; 0 if that was not seen. Earlier than
	 * `start` in the runnable interval that follows a wait. */
	uint64_t off_cpu_since;
	/* Where it runs, or else where it last ran. */
	uint32_t cpu;
	/* How it left the CPU, or how it was found. */
	enum thread_state state;
	/* Runnable since it was woken or created, rather than since it lost the CPU. */
	bool queued;
	/* Of the stack at which the thread left the CPU; 0 if it is running, or that is unknown. */
	uint64_t label;
	/* The catalog's numbers: the labels of its switch-out, and while it is runnable, the
	 * resource that names who had the CPU. */
	uint32_t labels;
	uint32_t rival;
	/* These two are of a wait, and of the runnable interval after it. */
	uint32_t resource;
	struct waker waker;
};

static inline bool interval_is_off_cpu(const struct interval *interval)
{
	return interval->kind == INTERVAL_WAITING || interval->kind == INTERVAL_RUNNABLE;
}

/* What the thread waited for. `blocked_on` is what its stack and system call say. */
enum wait_kind interval_wait_kind(const struct interval *interval, enum wait_kind blocked_on);

/* Set any of the functions in a zeroed one; embed it, and get back to the whole with CONTAINER_OF.
 */
struct thread_states {
	/* Stands for an event's stack in intervals, which may outlast EVENT_FORGET_STACKS. */
	uint64_t (*label)(struct thread_states *states, const struct event *event);
	void (*interval_ended)(struct thread_states *states, const struct interval *interval);
	/* The thread runs again after `last`, which may be empty. Not called after lost events. */
	void (*off_cpu_ended)(struct thread_states *states, const struct interval *last);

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

/* The thread's open interval, up to `now` or to a sample that shows it to be over. Later events may
 * still change its kind. INTERVAL_UNKNOWN if the thread has none. */
struct interval thread_states_peek(const struct thread_states *states, uint32_t thread_id,
				   uint64_t now);

/* Lets each open interval's label and numbers be replaced, before the catalog is emptied. */
void thread_states_relabel(struct thread_states *states,
			   void (*relabel)(struct thread_states *states, struct interval *open));

bool thread_states_is_running(const struct thread_states *states, uint32_t thread_id);

/* Ends the thread's open interval, and forgets the thread. */
void thread_states_end(struct thread_states *states, uint32_t thread_id, uint64_t time);

/* For events that ended without EVENT_STOP. */
void thread_states_free(struct thread_states *states);
