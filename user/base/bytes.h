/* Building and taking apart little-endian binary data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* Works with the vector macros. A zeroed buffer is empty. */
struct buffer {
	uint8_t *items;
	size_t count;
	size_t capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

void buffer_free(struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_append_fixed(struct buffer *buffer, uint64_t value, size_t width);
void buffer_append_varint(struct buffer *buffer, uint64_t value);

/* A varint length, then the bytes. */
void buffer_append_sized(struct buffer *buffer, const void *bytes, size_t length);
void buffer_append_sized_text(struct buffer *buffer, const char *text);

/* Text without its terminator; buffer_text() supplies that. */
void buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The contents as a C string, valid until the buffer changes. */
char *buffer_text(struct buffer *buffer);

/* Reading past the end yields zeros and sets `failed`, so a parser checks once for many reads. */
struct slice {
	const uint8_t *next;
	size_t left;
	bool failed;
};

static inline struct slice slice_of(const void *bytes, size_t length)
{
	return (struct slice){ .next = bytes, .left = length };
}

static inline void slice_fail(struct slice *slice)
{
	slice->failed = true;
	slice->left = 0;
}

struct slice slice_take(struct slice *slice, size_t length);
struct slice slice_take_sized(struct slice *slice);
uint64_t slice_fixed(struct slice *slice, size_t width);
int64_t slice_signed_fixed(struct slice *slice, size_t width);

static inline uint8_t slice_byte(struct slice *slice)
{
	if (!slice->left) {
		slice_fail(slice);
		return 0;
	}
	slice->left--;
	return *slice->next++;
}

/* LEB128, as in DWARF. */
uint64_t slice_varint(struct slice *slice);
int64_t slice_signed_varint(struct slice *slice);

/* Maps small numbers of either sign to small unsigned ones, and back. */
static inline uint64_t zigzag(int64_t value)
{
	return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t unzigzag(uint64_t value)
{
	return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}
