/* The one event model: the recorder and the capture reader produce it, and sinks consume it.
 *
 * Times are nanoseconds on CLOCK_MONOTONIC, and never go back within one recording. Stacks,
 * resources and label sets are numbers in the producer's catalog. Pointers are valid only until the
 * sink returns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/abi/value_kinds.h"
#include "capture/recording.h"

enum {
	THREAD_NAME_BYTES = 16,
	SYSCALL_NONE = -1,
};

struct process {
	/* Never reused, unlike a pid. Not 0. */
	uint32_t id;
	/* 0 if the parent is not part of the recording. */
	uint32_t parent_id;
	uint32_t pid;
	/* Quoted for a shell; empty if unknown. */
	const char *command;
};

struct thread {
	/* Never reused, unlike a tid. Not 0. */
	uint32_t id;
	uint32_t tid;
	/* Not part of the target: known only as a waker. */
	bool outside;
	/* At the time of the event. Any bytes. */
	char name[THREAD_NAME_BYTES];
	const struct process *process;
};

/* The numbers of the enums below are stored in captures: add to them, and never renumber. */

enum event_type {
	EVENT_SAMPLE = 0,
	EVENT_SWITCH_IN = 1,
	EVENT_SWITCH_OUT = 2,
	/* `thread` is made runnable. This may come just before the switch-out that it ends. */
	EVENT_WAKE = 3,
	/* The thread is watched from now on. */
	EVENT_BEGIN = 4,
	EVENT_END = 5,
	EVENT_RENAME = 6,
	EVENT_EXEC = 7,
	/* The stack of a wait that was already under way at EVENT_BEGIN. */
	EVENT_ASLEEP = 8,
	EVENT_LOSS = 9,
	/* A warning that the recorder gave. */
	EVENT_NOTE = 10,
	/* From libbpfprof, with `mark` set. A thread's zones nest, and an end closes the innermost
	 * one. A capture that starts or stops inside a zone lacks its begin or its end. */
	EVENT_ZONE_BEGIN = 11,
	EVENT_ZONE_END = 12,
	EVENT_INSTANT = 13,
	EVENT_COUNTER = 14,
	EVENT_FLOW_BEGIN = 15,
	EVENT_FLOW_END = 16,
	EVENT_FRAME_MARK = 17,
	/* Every further kind of event is one of these, with `value` set. */
	EVENT_VALUE = 18,
	EVENT_STORED_TYPES,

	/* First and last of each recording, with `recording` set. */
	EVENT_START,
	EVENT_STOP,
	/* The producer is about to empty its catalog, to keep its memory flat. */
	EVENT_FORGET_STACKS,
};

enum thread_state {
	THREAD_RUNNING = 0,
	THREAD_RUNNABLE = 1,
	THREAD_SLEEPING = 2,
	THREAD_UNINTERRUPTIBLE = 3,
	THREAD_STOPPED = 4,
	THREAD_DEAD = 5,
	/* Runnable, but its cgroup has used up its CPU quota. */
	THREAD_THROTTLED = 6,
	THREAD_STATE_COUNT,
};

/* Only the first two are the doing of the thread that was on the CPU. */
enum wake_source {
	WAKE_THREAD = 0,
	/* A soft interrupt that the waker ran on its way through a system call, as on loopback. */
	WAKE_THREAD_SOFTIRQ = 1,
	WAKE_TIMER = 2,
	WAKE_INTERRUPT = 3,
	WAKE_SOURCE_COUNT,
};

enum begin_reason {
	BEGIN_FOUND = 0,
	BEGIN_CREATED = 1,
	BEGIN_LAUNCHED = 2,
	/* It came to match a filter, by its name or its cgroup. */
	BEGIN_MATCHED = 3,
	BEGIN_REASON_COUNT,
};

enum end_reason {
	/* The kernel's clean-up may still be sampled and switched after this. */
	END_EXITED = 0,
	END_UNMATCHED = 1,
	END_REASON_COUNT,
};

enum loss_kind {
	LOSS_SAMPLES = 0,
	LOSS_SWITCHES = 1,
	LOSS_WAKES = 2,
	LOSS_TASKS = 3,
	LOSS_MAPPINGS = 4,
	/* Any of libbpfprof's events. */
	LOSS_ZONES = 5,
	LOSS_VALUES = 6,
	LOSS_KIND_COUNT,
};

struct event {
	uint64_t time;
	/* NULL for a loss, a note, and the types that are not stored. */
	const struct thread *thread;
	/* The waker, if a thread is to blame; for EVENT_BEGIN the creator. May be NULL. */
	const struct thread *other;
	enum event_type type;
	/* Samples, switches and wakes. */
	uint32_t cpu;
	/* Samples, switch-outs, values and EVENT_ASLEEP; for a wake, the waker's. */
	uint32_t stack;
	/* The same with an interpreter's own frames, as it is stored; or 0. */
	uint32_t unfolded_stack;
	/* Any event may have these; 0 for none. See capture/labels.h. */
	uint32_t resource;
	uint32_t labels;
	/* Switch-outs and EVENT_ASLEEP: a number of the recording's architecture. */
	int32_t syscall;
	/* Switch-outs and EVENT_BEGIN. */
	enum thread_state state;
	/* Switches: since its last one, events of this thread were lost. */
	bool after_loss;
	union {
		enum wake_source source;
		enum begin_reason begin_reason;
		struct {
			enum end_reason reason;
			/* As from wait(2). */
			uint32_t status;
		} end;
		struct {
			enum loss_kind kind;
			uint64_t count;
			/* They were lost between this time and the event's. */
			uint64_t since;
		} loss;
		struct {
			/* Never NULL. The end of a zone need not repeat them. */
			const char *name;
			const char *category;
			/* A counter's. */
			double value;
			/* Joins the two ends of a flow, within a process. */
			uint64_t flow_id;
		} mark;
		struct {
			enum value_kind kind;
			int64_t amount;
		} value;
		const char *note;
		const struct recording *recording;
	};
};

static inline bool event_is_mark(const struct event *event)
{
	return event->type >= EVENT_ZONE_BEGIN && event->type <= EVENT_FRAME_MARK;
}

static inline bool event_is_value(const struct event *event, enum value_kind kind)
{
	return event->type == EVENT_VALUE && event->value.kind == kind;
}

/* Embed one, and get back to the whole with CONTAINER_OF. */
struct sink {
	void (*add)(struct sink *sink, const struct event *event);
};

static inline void sink_add(struct sink *sink, const struct event *event)
{
	sink->add(sink, event);
}

/* The words that JSON output uses. */
extern const char *const event_type_names[EVENT_STORED_TYPES];
extern const char *const thread_state_names[THREAD_STATE_COUNT];
extern const char *const wake_source_names[WAKE_SOURCE_COUNT];
extern const char *const begin_reason_names[BEGIN_REASON_COUNT];
extern const char *const end_reason_names[END_REASON_COUNT];
extern const char *const loss_kind_names[LOSS_KIND_COUNT];
extern const char *const value_kind_names[VALUE_KIND_COUNT];
