/* Exact percentiles of durations. */
#pragma once

#include "analysis/chunk_list.h"

/* Set `store` in a zeroed one. */
struct distribution {
	struct chunk_store *store;
	struct chunk_list values;
	uint64_t sum;
	uint64_t max;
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

void distribution_add(struct distribution *distribution, uint64_t value);

/* The value that has `rank` others before it in rising order. */
uint64_t distribution_value_of_rank(const struct distribution *distribution, size_t rank);

struct percentiles distribution_percentiles(const struct distribution *distribution);

void distribution_free(struct distribution *distribution);
