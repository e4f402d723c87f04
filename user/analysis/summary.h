/* What the one-screen summary needs, gathered as the events come. It keeps names, not stacks, so it
 * works the same on a live recording of any length and on a capture. */
#pragma once

#include "analysis/tally.h"
#include "analysis/thread_states.h"
#include "analysis/totals.h"
#include "analysis/wait_kind.h"

enum {
	SITE_DEPTH = 3,
};

/* The top of a stack, leaf first, as numbers in the summary's `names`; unused ones are 0. Frames
 * inside the C library are left out, up to the one that the program called. */
struct site {
	uint32_t functions[SITE_DEPTH];
	/* There were kernel frames on top of these. */
	uint32_t in_kernel;
};

/* The key of `waits`. */
struct wait_site {
	uint32_t site;
	uint32_t kind;
};

/* The key of `wakers`. */
struct wait_waker {
	struct wait_site wait;
	uint32_t source;
	/* 0 unless a thread did it. */
	uint32_t thread_name;
	uint32_t outside;
	uint32_t site;
};

/* The threads that ended with one name. */
struct thread_group {
	uint32_t name;
	uint64_t threads;
	uint64_t samples;
	uint64_t time_ns[INTERVAL_KIND_COUNT];
};

struct summary {
	struct sink sink;
	struct totals totals;
	struct interner names;
	struct interner sites;

	/* These are complete, and sorted with the greatest first, after summary_finish(). */
	VECTOR(struct thread_group) groups;
	/* Samples by site number, and by a site that holds only its leaf. */
	struct tally cpu_sites;
	struct tally cpu_leaves;
	/* Nanoseconds. */
	struct tally waits;
	struct tally wakers;

	struct thread_states states;
	char arch[16];
	/* Stack number to its site and kind of wait. */
	struct hash_map labels;
	/* By thread id; each joins its group once it has ended. */
	struct hash_map live_threads;
	struct hash_map groups_by_name;
};

/* The events' stacks are in this catalog. */
struct summary *summary_new(const struct catalog *catalog);

/* Call once, after the last event. */
void summary_finish(struct summary *summary);

/* NULL for number 0, which stands for no stack. */
const struct site *summary_site(const struct summary *summary, uint32_t number);

void summary_free(struct summary *summary);
