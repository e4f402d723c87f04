/* A span: one interval of the thread state machine, in the form that the timeline and the summary
 * take. */
#pragma once

#include "analysis/thread_states.h"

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
	/* Of the switch that began the wait; a wake-up may also name the resource. */
	uint32_t labels;
	uint32_t resource;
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
	uint8_t wait;
};

/* For `label` of a struct thread_states: the event's stack in the low half, and above it what that
 * says of the wait. */
uint64_t span_label(struct wait_classifier *classifier, const struct event *event);

/* The interval's labels are from span_label(). Its times and its waker's id stay as they are. */
struct span span_of_interval(const struct interval *interval);
