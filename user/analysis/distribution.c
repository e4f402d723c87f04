#include "analysis/distribution.h"

#include "analysis/packed_column.h"

enum {
	DIGIT_BITS = 8,
	DIGIT_VALUES = 1 << DIGIT_BITS,
	MOST_RANKS = 3,
};

static uint8_t *pack_values(const void *items, size_t count, uint8_t *packed)
{
	return column_pack(packed, items, count);
}

static void unpack_values(const uint8_t *packed, size_t count, void *items)
{
	struct packed_column values = column_open(&packed, count);

	for (uint64_t *value = items; count--; value++)
		*value = column_take(&values);
}

static const struct chunk_codec codec = { sizeof(uint64_t), 0, pack_values, unpack_values };

void distribution_add(struct distribution *distribution, uint64_t value)
{
	*(uint64_t *)chunk_list_add(&distribution->values, distribution->store, &codec) = value;
	distribution->sum += value;
	distribution->max = MAX(distribution->max, value);
}

/* Counts by their next digit the values whose higher digits are each of the prefixes. */
static void count_digits(const struct chunk_list *values, unsigned shift, const uint64_t *prefixes,
			 size_t count, size_t counts[][DIGIT_VALUES])
{
	for (size_t first = 0; first < values->count; first += CHUNK_ITEMS) {
		const uint64_t *chunk = chunk_list_peek(values, first, sizeof(*chunk));
		size_t length = MIN(values->count - first, CHUNK_ITEMS);

		for (size_t which = 0; which < count; which++) {
			uint64_t prefix = prefixes[which];

			if (which && prefix == prefixes[which - 1])
				continue;
			for (size_t index = 0; index < length; index++) {
				uint64_t digits = chunk[index] >> shift;

				if (digits >> DIGIT_BITS == prefix)
					counts[which][digits % DIGIT_VALUES]++;
			}
		}
	}
	for (size_t which = 1; which < count; which++) {
		if (prefixes[which] == prefixes[which - 1])
			memcpy(counts[which], counts[which - 1], sizeof(*counts));
	}
}

/* Finds the values a digit at a time, with one pass for each. Uses up the ranks. */
static void find_ranks(const struct distribution *distribution, size_t *ranks, uint64_t *values,
		       size_t count)
{
	unsigned shift = 64 - __builtin_clzll(distribution->max | 1);

	memset(values, 0, count * sizeof(*values));
	for (shift += -shift % DIGIT_BITS; shift; shift -= DIGIT_BITS) {
		size_t counts[MOST_RANKS][DIGIT_VALUES] = { 0 };

		count_digits(&distribution->values, shift - DIGIT_BITS, values, count, counts);
		for (size_t which = 0; which < count; which++) {
			size_t digit = 0;

			while (ranks[which] >= counts[which][digit])
				ranks[which] -= counts[which][digit++];
			values[which] = values[which] << DIGIT_BITS | digit;
		}
	}
}

uint64_t distribution_value_of_rank(const struct distribution *distribution, size_t rank)
{
	uint64_t value;

	find_ranks(distribution, &rank, &value, 1);
	return value;
}

static size_t rank_of(size_t count, size_t percent)
{
	return (count * percent + 99) / 100 - 1;
}

struct percentiles distribution_percentiles(const struct distribution *distribution)
{
	size_t count = distribution->values.count;
	size_t ranks[MOST_RANKS] = { rank_of(count, 50), rank_of(count, 90), rank_of(count, 99) };
	uint64_t values[MOST_RANKS] = { 0 };

	if (count)
		find_ranks(distribution, ranks, values, MOST_RANKS);
	return (struct percentiles){ count,     distribution->sum, values[0],
				     values[1], values[2],         distribution->max };
}

void distribution_free(struct distribution *distribution)
{
	chunk_list_free(&distribution->values);
}
