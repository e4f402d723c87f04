/* A span: one interval of the thread state machine, in the form that the timeline and the summary
 * take. */
#pragma once

#include "analysis/contention.h"

enum {
	/* In `wake_source`: the wait had not ended, or its wake-up was not recorded. */
	WAKE_UNKNOWN = WAKE_SOURCE_COUNT,
};

/* A stretch of a thread's life in one state. */
struct span {
	uint64_t start;
	uint64_t end;
	/* Where the thread left the CPU; an empty stack while it runs, or if that is unknown. */
	uint32_t stack;
	/* The thread that ended the wait, which may be outside the target, and its stack; 0 for a
	 * timer or an interrupt. The runnable span after a wait repeats these and `wake_source`. */
	uint32_t waker;
	uint32_t waker_stack;
	/* Of the switch that began the wait. */
	uint32_t labels;
	/* What it waited on, or who had the CPU while it was runnable. */
	uint32_t resource;
	/* Of contention: the thread that held it up, or 0, and where that ran or waited meanwhile.
	 */
	uint32_t holder;
	uint32_t holder_stack;
	/* Where it runs, or else where it last ran. */
	uint16_t cpu;
	/* An enum interval_kind. */
	uint8_t state : 3;
	/* An enum wake_source, or WAKE_UNKNOWN. */
	uint8_t wake_source : 3;
	/* Switched out as uninterruptible. */
	uint8_t uninterruptible : 1;
	/* It waits for something that another thread happens to hold, rather than for its work. */
	uint8_t is_contention : 1;
	/* An enum wait_kind, if waiting or runnable. */
	uint8_t wait : 6;
	uint8_t holder_waits : 1;
	/* It waits for work, where the threads that wake it wait too. */
	uint8_t is_pooled : 1;
};

/* What it takes to make spans of a stream of events. */
struct span_maker {
	struct wait_classifier classifier;
	struct contention contention;
};

static inline struct span_maker span_maker_of(const struct catalog *catalog)
{
	return (struct span_maker){ .classifier.catalog = catalog, .contention.catalog = catalog };
}

void span_maker_free(struct span_maker *maker);

#define LABEL_PLACE_SHIFT (64 - PLACE_BITS)

/* For `label` of a struct thread_states: the event's stack in the low half, and above it the kind
 * and the place of the wait. */
uint64_t span_label(struct span_maker *maker, const struct event *event);

/* The interval's labels are from span_label(). Its times and its waker's id stay as they are.
 * It writes through the pointer: copying a span that was only just written stalls the processor. */
static inline void span_from_interval(struct span *span, const struct interval *interval)
{
	enum wait_kind blocked_on = (uint8_t)(interval->label >> 32);
	enum wait_kind kind = interval_wait_kind(interval, blocked_on);
	bool is_waiting = interval->kind == INTERVAL_WAITING;
	bool uninterruptible = is_waiting && interval->state == THREAD_UNINTERRUPTIBLE;

	span->start = interval->start;
	span->end = interval->end;
	span->stack = interval->kind == INTERVAL_UNKNOWN ? 0 : (uint32_t)interval->label;
	span->waker = interval->waker.thread_id;
	span->waker_stack = interval->waker.label;
	span->cpu = interval->cpu;
	span->state = interval->kind;
	span->wake_source = interval->waker.known ? interval->waker.source : WAKE_UNKNOWN;
	span->uninterruptible = uninterruptible;
	/* Only the kernel's own locks are waited for uninterruptibly. */
	span->is_contention = is_waiting && (kind == WAIT_DISK || kind == WAIT_PAGE_FAULT ||
					     (kind == WAIT_LOCK && uninterruptible));
	span->wait = kind;
	span->holder_waits = span->is_pooled = false;
	span->labels = interval_is_off_cpu(interval) ? interval->labels : 0;
	span->resource = is_waiting ? interval->resource : interval->rival;
	span->holder = span->holder_stack = 0;
}

/* The same with the verdict on contention, for every interval as it ends. */
static inline void span_make(struct span_maker *maker, struct span *span,
			     const struct interval *interval)
{
	span_from_interval(span, interval);
	if (interval->kind == INTERVAL_WAITING)
		contention_judge(&maker->contention, interval, interval->label >> LABEL_PLACE_SHIFT,
				 span);
}
