/* Counts of a capture's events, stacks and losses, and its metadata. */
#pragma once

#include "capture/finding.h"

enum stack_use {
	STACKS_OF_SAMPLES,
	STACKS_OF_SLEEPS,
	STACKS_OF_WAKERS,
	STACK_USE_COUNT,
};

struct kept_finding {
	/* One printable line. */
	const char *text;
	/* NULL if the capture has only the text, or the line stands for several. */
	const struct finding *data;
};

/* Set `catalog` in a zeroed one. */
struct totals {
	const struct catalog *catalog;

	/* The first one's. */
	struct recording recording;
	uint64_t recordings;
	uint64_t wall_ns;
	/* Samples times their period. */
	uint64_t cpu_ns;
	uint64_t events[EVENT_STORED_TYPES];
	uint64_t values[VALUE_KIND_COUNT];
	uint64_t preemptions;
	uint64_t threads;
	uint64_t processes;
	uint64_t lost[LOSS_KIND_COUNT];
	/* CUT_NONE counts the whole ones. */
	uint64_t stacks[STACK_USE_COUNT][CUT_CAUSE_COUNT];
	/* The recorder's warnings. */
	VECTOR(const char *) notes;
	VECTOR(struct kept_finding) findings;

	uint64_t period_ns;
	/* Those seen and not yet ended. */
	struct hash_map live_threads;
	struct hash_map live_threads_by_process;
	struct arena arena;
};

void totals_add(struct totals *totals, const struct event *event);

uint64_t totals_lost(const struct totals *totals);

/* Of all uses. */
uint64_t totals_stacks_with(const struct totals *totals, enum cut_cause cause);
uint64_t totals_stacks(const struct totals *totals);

void totals_free(struct totals *totals);
