/* What the elapsed time depended on: a walk back in time that follows each wait to its waker. */
#pragma once

#include "analysis/timeline.h"

/* A stretch that the path spends on one thread, in whatever states that thread had. */
struct path_step {
	uint64_t start;
	uint64_t end;
	uint32_t thread;
};

/* In order of time. A zeroed path is empty; free it with vector_free(). */
struct critical_path {
	struct path_step *items;
	size_t count;
	size_t capacity;
};

/* Walks each recording back from `to` to `from`. It starts on the thread whose exit ended the run,
 * or else on the busiest. `starts`, indexed by thread, narrows that choice; it may be NULL. */
void critical_path_find(struct critical_path *path, const struct timeline *timeline,
			const bool *starts, uint64_t from, uint64_t to);
