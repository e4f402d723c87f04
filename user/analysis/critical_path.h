/* What the elapsed time depended on: a walk back in time that follows each wait to its waker. */
#pragma once

#include "analysis/timeline.h"

/* A stretch that the path spends on one thread, in whatever states that thread had. */
struct path_step {
	uint64_t start;
	uint64_t end;
	uint32_t thread;
};

extern const struct chunk_codec step_codec;

enum path_detail {
	/* Only how long it spends on each thread. */
	PATH_TIMES,
	PATH_STEPS,
	/* It is not walked, and its times are 0. */
	PATH_NOTHING,
};

struct critical_path {
	uint64_t *ns_by_thread;
	/* Read these with path_step(). Without PATH_STEPS the first is empty and the second NULL.
	 */
	struct chunk_list steps;
	struct chunk_list *steps_by_thread;
	size_t thread_count;
};

/* In order of time. */
static inline struct path_step path_step(const struct chunk_list *steps, size_t index)
{
	return chunk_list_get(struct path_step, steps, steps->count - 1 - index);
}

/* Walks each recording back from `to` to `from`. It starts on the thread whose exit ended the run,
 * or else on the busiest. `starts`, indexed by thread, narrows that choice; it may be NULL. */
void critical_path_find(struct critical_path *path, const struct timeline *timeline,
			const bool *starts, uint64_t from, uint64_t to, enum path_detail detail);

/* A zeroed one may be freed too. */
void critical_path_free(struct critical_path *path);
