/* What a user should be told about a recording that has just ended: why it holds little or nothing,
 * what was lost, and what goes on unrecorded. */
#pragma once

#include "code/tasks.h"
#include "target/target.h"

/* Counts of the events that a recording has sent. */
struct event_tally {
	uint64_t samples;
	uint64_t switches;
	uint64_t threads_begun;
	uint64_t lost;
	/* Not the library's events, whose loss has another cure. */
	uint64_t lost_in_kernel;
};

void event_tally_add(struct event_tally *tally, const struct event *event);

/* All borrowed. */
struct ended_recording {
	const struct recording *recording;
	const struct target *target;
	const struct task_table *tasks;
	struct catalog *catalog;
	const struct event_tally *tally;
};

void give_closing_notes(const struct ended_recording *ended, const struct warner *warner);
