/* The summary: threads by name, hot functions, and the waits that matter. It sums samples and
 * spans, in memory that follows its live threads and distinct sites. Those come from a selection,
 * below, or from a running recording (live_summary.h). One thread at a time. */
#pragma once

#include "analysis/selection.h"
#include "analysis/tally.h"
#include "analysis/wait_table.h"

/* The threads that ended with one name. */
struct thread_group {
	uint32_t name;
	uint64_t threads;
	uint64_t samples;
	uint64_t time_ns[INTERVAL_KIND_COUNT];
};

struct summary_thread {
	/* The caller sets the name in `own`, and these four. */
	struct thread_group own;
	uint32_t process;
	uint32_t pid;
	uint32_t tid;
	/* A main thread, unless its process was found as the child of another. */
	bool is_main;

	uint64_t wakes;
	uint64_t times_woken;
	/* The waits of its own process that it ended. */
	uint64_t awaited_ns;
	/* Nanoseconds by row of `waits`, for waits that the target ended, and the rest. */
	struct hash_map waits_for_target;
	struct hash_map waits_for_outside;
	/* The rows in which it met contention. */
	struct hash_map contended_rows;
};

/* A leaf function, in the program or entering the kernel. */
struct hot_function {
	uint64_t samples;
	/* Its commonest callers, and their commonest line. */
	uint32_t site;
};

struct summary {
	const struct totals *totals;
	/* Threads' and modules' names are among its texts. */
	struct sites sites;

	/* These are complete, and sorted with what matters most first, after summary_finish(). */
	uint64_t samples;
	VECTOR(struct thread_group) groups;
	VECTOR(struct hot_function) functions;
	struct wait_table waits;
	/* The same by resource, whose number stands in each row's site. */
	struct wait_table resources;
	/* Samples in code without a symbol, by the path of its ELF file. */
	struct tally unnamed;

	uint64_t *samples_by_stack;
	size_t stack_capacity;
	VECTOR(uint64_t) samples_by_site;
	/* A recorder learns lines late, so its waits are summed by stack until they must be named.
	 */
	struct interner pending_keys;
	VECTOR(struct wait_sum) pending_sums;
	/* By id; each joins its group when it is retired. */
	struct hash_map threads;
	struct hash_map groups_by_name;
};

/* Both are borrowed. */
struct summary *summary_new(const struct catalog *catalog, const struct totals *totals);
void summary_free(struct summary *summary);

/* Adds it if it is new. Ids are those of spans' wakers. */
struct summary_thread *summary_thread(struct summary *summary, uint32_t id);

/* Its number among the texts of `sites`. */
uint32_t summary_name(struct summary *summary, const char *name);

void summary_add_sample(struct summary *summary, struct summary_thread *thread, uint32_t stack);

/* Counts `ns` of the span. The last two are as for wait_of_span(). */
void summary_add_span(struct summary *summary, struct summary_thread *thread,
		      const struct span *span, uint64_t ns, const struct wait_thread *waker,
		      const struct wait_thread *holder);

/* Turns every stack that it holds into a site. Call before the catalog is emptied. */
void summary_name_stacks(struct summary *summary);

/* For a thread that has ended. Call after summary_name_stacks(). */
void summary_retire_thread(struct summary *summary, uint32_t id);

/* Nothing may be added afterwards. */
void summary_finish(struct summary *summary);

/* Already finished. It covers the threads' whole time, or in the critical view the path. What is
 * parked is decided on the whole timeline. */
struct summary *summary_of_selection(const struct selection *selection);
