/* A selection by thread and by process, and how long its threads waited for a CPU. */
#pragma once

#include "analysis/distribution.h"
#include "analysis/selection.h"

struct breakdown_row {
	/* Of the thread or process, in the timeline. */
	uint32_t number;
	uint32_t threads;
	/* In the selection's view. */
	uint64_t weight;
	uint64_t samples;
	/* Of its whole time, or in the critical view of its time on the path. */
	uint64_t ns[INTERVAL_KIND_COUNT];
};

/* By falling weight. Free it with vector_free(). */
struct breakdown {
	struct breakdown_row *items;
	size_t count;
	size_t capacity;
};

/* Orders two rows. */
int breakdown_compare(const void *left_pointer, const void *right_pointer);

struct breakdown breakdown_by_thread(const struct selection *selection);
struct breakdown breakdown_by_process(const struct timeline *timeline,
				      const struct breakdown *threads);

struct latency_row {
	/* NULL for all threads together. */
	const char *thread_name;
	struct percentiles ns;
};

/* All threads first, then each name by falling sum. Free it with vector_free(). */
struct latencies {
	struct latency_row *items;
	size_t count;
	size_t capacity;
};

/* Of the stretches in which a thread was runnable. */
struct latencies scheduling_latencies(const struct selection *selection);
