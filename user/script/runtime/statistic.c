#include "script/runtime/statistic.h"

void statistic_of_sample(struct whole_statistic *statistic, const struct ir_histogram *shape,
			 int64_t sample)
{
	statistic->totals = (struct script_statistic){
		.count = 1,
		.sum = sample,
		.min = sample ^ STATISTIC_MIN_MASK,
		.max = sample ^ STATISTIC_MAX_MASK,
		.sum_of_squares = (uint64_t)sample * (uint64_t)sample,
	};
	memset(statistic->buckets, 0, shape->bucket_count * sizeof(uint64_t));
	if (shape->kind == HISTOGRAM_LOG)
		statistic->buckets[log_bucket(sample)] = 1;
	else if (shape->kind == HISTOGRAM_LINEAR)
		statistic->buckets[linear_bucket(sample, shape->low, shape->width,
						 shape->bucket_count)] = 1;
}

static void raise_to(__u64 *word, __u64 value)
{
	__u64 seen = 0;

	while (seen < value && !__atomic_compare_exchange_n(word, &seen, value, false,
							    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
}

void statistic_merge(struct script_statistic *into, const struct script_statistic *from,
		     const struct ir_histogram *shape)
{
	const uint64_t *buckets = (const uint64_t *)(from + 1);

	for (uint32_t i = 0; i < shape->bucket_count; i++) {
		if (buckets[i])
			__sync_fetch_and_add(&statistic_buckets(into)[i], buckets[i]);
	}
	raise_to(&into->min, from->min);
	raise_to(&into->max, from->max);
	__sync_fetch_and_add(&into->sum_of_squares, from->sum_of_squares);
	__sync_fetch_and_add(&into->sum, from->sum);
	__sync_fetch_and_add(&into->count, from->count);
}

int64_t statistic_extract(const struct script_statistic *statistic, enum ir_extractor extractor)
{
	if (!statistic->count)
		return 0;
	switch (extractor) {
	case EXTRACT_SUM:
		return (int64_t)statistic->sum;
	case EXTRACT_MIN:
		return (int64_t)(statistic->min ^ STATISTIC_MIN_MASK);
	case EXTRACT_MAX:
		return (int64_t)(statistic->max ^ STATISTIC_MAX_MASK);
	case EXTRACT_AVERAGE:
		return (int64_t)statistic->sum / (int64_t)statistic->count;
	case EXTRACT_VARIANCE:
		return (int64_t)statistic_variance(statistic->count, (int64_t)statistic->sum,
						   statistic->sum_of_squares);
	default:
		return (int64_t)statistic->count;
	}
}
