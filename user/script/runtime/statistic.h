/* Statistics as the interpreter uses them. */
#pragma once

#include "bpf/abi/script_statistic.h"
#include "lang/ir.h"

#define EMPTY_STATISTIC_MESSAGE "empty aggregate"
#define BAD_BUCKET_MESSAGE "histogram index out of range"

struct whole_statistic {
	struct script_statistic totals;
	uint64_t buckets[IR_MAX_BUCKETS];
};

static inline uint64_t *statistic_buckets(struct script_statistic *statistic)
{
	return (uint64_t *)(statistic + 1);
}

void statistic_of_sample(struct whole_statistic *statistic, const struct ir_histogram *shape,
			 int64_t sample);

/* Event handlers may be adding to `into` meanwhile. */
void statistic_merge(struct script_statistic *into, const struct script_statistic *from,
		     const struct ir_histogram *shape);

static inline bool extractor_needs_samples(enum ir_extractor extractor)
{
	return extractor != EXTRACT_COUNT && extractor != EXTRACT_SUM;
}

/* For all but EXTRACT_BUCKET. An empty statistic gives 0. */
int64_t statistic_extract(const struct script_statistic *statistic, enum ir_extractor extractor);
