/* Exact percentiles of durations. A zeroed distribution is empty; free it with vector_free(). */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct distribution {
	uint64_t *items;
	size_t count;
	size_t capacity;
};

struct percentiles {
	uint64_t count;
	uint64_t sum;
	/* Each is the least value that so many percent of all are at or below. */
	uint64_t p50;
	uint64_t p90;
	uint64_t p99;
	uint64_t max;
};

/* Reorders the values. */
struct percentiles distribution_percentiles(struct distribution *distribution);
