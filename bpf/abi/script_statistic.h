/* Statistics, for both back ends. All zeros is an empty one. */
#pragma once

#include "bpf/abi/types.h"

enum {
	LOG_HISTOGRAM_ZERO_BUCKET = 64,
};

/* A histogram's buckets follow it. */
struct script_statistic {
	__u64 count;
	__u64 sum;
	/* Encoded so that both start at zero and only increase. */
	__u64 min;
	__u64 max;
	/* Modulo 2^64, which does no harm: see statistic_variance. */
	__u64 sum_of_squares;
};

/* XOR masks, for encoding and decoding alike. */
#define STATISTIC_MAX_MASK (1ULL << 63)
#define STATISTIC_MIN_MASK (~STATISTIC_MAX_MASK)

SHARED_INLINE __u64 magnitude_of(__s64 value)
{
	return value < 0 ? -(__u64)value : (__u64)value;
}

/* Branch-free, since the verifier would explore every combination of branches. */
SHARED_INLINE __u64 bit_length(__u64 value)
{
	__u64 length = 0;

	for (int shift = 32; shift; shift /= 2) {
		__u64 high = value >> shift;
		__u64 negated = -high;
		__u64 step;

		barrier_var(negated);
		step = (negated >> 63) * shift;
		length += step;
		value >>= step;
	}
	return length + value;
}

SHARED_INLINE __u64 log_bucket(__s64 value)
{
	__u64 length = bit_length(magnitude_of(value));

	return value < 0 ? LOG_HISTOGRAM_ZERO_BUCKET - length : LOG_HISTOGRAM_ZERO_BUCKET + length;
}

SHARED_INLINE __u64 linear_bucket(__s64 value, __s64 low, __u64 width, __u64 bucket_count)
{
	__u64 steps = ((__u64)value - (__u64)low) / width;

	if (value < low)
		return 0;
	return steps < bucket_count - 2 ? steps + 1 : bucket_count - 1;
}

/* The squared distances from the truncated mean q add up to S2 - 2qS + nq^2. That is exact modulo
 * 2^64, so it is right whenever it fits, however large the samples themselves are. */
SHARED_INLINE __u64 statistic_variance(__u64 count, __s64 sum, __u64 sum_of_squares)
{
	__u64 mean;
	__u64 rest;
	__u64 squares;

	if (count < 2)
		return 0;
	mean = magnitude_of(sum) / count;
	rest = magnitude_of(sum) % count;
	squares = sum_of_squares - 2 * mean * magnitude_of(sum) + count * mean * mean;
	return (squares - (rest * rest + count - 1) / count) / (count - 1);
}
