#include "analysis/distribution.h"

enum {
	DIGIT_BITS = 8,
	DIGIT_VALUES = 1 << DIGIT_BITS,
};

/* Finds the value of a rank one byte at a time, in linear time whatever the input. */
static uint64_t value_of_rank(uint64_t *values, size_t count, size_t rank, uint64_t max)
{
	for (int shift = (63 - __builtin_clzll(max | 1)) / DIGIT_BITS * DIGIT_BITS; shift >= 0;
	     shift -= DIGIT_BITS) {
		size_t counts[DIGIT_VALUES] = { 0 };
		size_t digit = 0;
		size_t kept = 0;

		for (size_t index = 0; index < count; index++)
			counts[values[index] >> shift & (DIGIT_VALUES - 1)]++;
		while (rank >= counts[digit])
			rank -= counts[digit++];
		for (size_t index = 0; index < count; index++) {
			uint64_t value = values[index];

			if ((value >> shift & (DIGIT_VALUES - 1)) != digit)
				continue;
			values[index] = values[kept];
			values[kept++] = value;
		}
		count = kept;
	}
	return values[0];
}

static uint64_t percentile(struct distribution *distribution, size_t percent, uint64_t max)
{
	size_t rank = (distribution->count * percent + 99) / 100 - 1;

	return value_of_rank(distribution->items, distribution->count, rank, max);
}

struct percentiles distribution_percentiles(struct distribution *distribution)
{
	struct percentiles result = { .count = distribution->count };

	vector_for_each(value, distribution) {
		result.sum += *value;
		result.max = GREATER(result.max, *value);
	}
	if (!distribution->count)
		return result;
	result.p50 = percentile(distribution, 50, result.max);
	result.p90 = percentile(distribution, 90, result.max);
	result.p99 = percentile(distribution, 99, result.max);
	return result;
}
