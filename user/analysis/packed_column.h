/* For chunk codecs: numbers that all take as many bytes as the largest needs. Unlike varints they
 * unpack without a branch. Both sides may touch 8 bytes past the end, and rely on both supported
 * architectures being little-endian. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Returns the end of what it wrote. */
static inline uint8_t *column_pack(uint8_t *packed, const uint64_t *numbers, size_t count)
{
	uint64_t bits = 0;
	size_t width;

	for (size_t index = 0; index < count; index++)
		bits |= numbers[index];
	width = bits ? sizeof(bits) - __builtin_clzll(bits) / 8 : 0;
	*packed++ = width;
	for (size_t index = 0; width && index < count; index++, packed += width)
		memcpy(packed, &numbers[index], sizeof(*numbers));
	return packed;
}

struct packed_column {
	const uint8_t *next;
	size_t width;
	uint64_t mask;
};

/* Moves `packed` on to the next column. */
static inline struct packed_column column_open(const uint8_t **packed, size_t count)
{
	size_t width = **packed;
	struct packed_column column = { *packed + 1, width,
					width ? UINT64_MAX >> (64 - 8 * width) : 0 };

	*packed = column.next + count * width;
	return column;
}

static inline uint64_t column_take(struct packed_column *column)
{
	uint64_t number;

	memcpy(&number, column->next, sizeof(number));
	column->next += column->width;
	return number & column->mask;
}
