#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>

enum {
	VARINT_MAX_BYTES = 10,
};

void buffer_free(struct buffer *buffer)
{
	vector_free(buffer);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
	if (!length)
		return;
	vector_reserve(buffer, buffer->count + length);
	memcpy(buffer->items + buffer->count, bytes, length);
	buffer->count += length;
}

void buffer_append_fixed(struct buffer *buffer, uint64_t value, size_t width)
{
	for (size_t index = 0; index < width; index++)
		vector_push(buffer, (uint8_t)(value >> index * 8));
}

void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
	uint8_t *next;

	if (buffer->capacity - buffer->count < VARINT_MAX_BYTES)
		vector_reserve(buffer, buffer->count + VARINT_MAX_BYTES);
	/* A local pointer: byte stores may alias the buffer's fields, forcing a reload each
	 * time. */
	next = buffer->items + buffer->count;
	for (; value >= 0x80; value >>= 7)
		*next++ = (uint8_t)(value | 0x80);
	*next++ = (uint8_t)value;
	buffer->count = next - buffer->items;
}

void buffer_append_sized(struct buffer *buffer, const void *bytes, size_t length)
{
	buffer_append_varint(buffer, length);
	buffer_append(buffer, bytes, length);
}

void buffer_append_sized_text(struct buffer *buffer, const char *text)
{
	buffer_append_sized(buffer, text, text ? strlen(text) : 0);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	if (length <= 0)
		return;
	vector_reserve(buffer, buffer->count + length + 1);
	va_start(arguments, format);
	vsnprintf((char *)buffer->items + buffer->count, (size_t)length + 1, format, arguments);
	va_end(arguments);
	buffer->count += length;
}

char *buffer_text(struct buffer *buffer)
{
	vector_reserve(buffer, buffer->count + 1);
	buffer->items[buffer->count] = 0;
	return (char *)buffer->items;
}

struct slice slice_take(struct slice *slice, size_t length)
{
	struct slice taken = slice_of(slice->next, length);

	if (slice->failed || length > slice->left) {
		slice_fail(slice);
		slice_fail(&taken);
	} else if (length) {
		slice->next += length;
		slice->left -= length;
	}
	return taken;
}

struct slice slice_take_sized(struct slice *slice)
{
	return slice_take(slice, slice_varint(slice));
}

uint64_t slice_fixed(struct slice *slice, size_t width)
{
	struct slice bytes = slice_take(slice, width);
	uint64_t value = 0;

	for (size_t index = 0; index < bytes.left; index++)
		value |= (uint64_t)bytes.next[index] << index * 8;
	return value;
}

static int64_t sign_extend(uint64_t value, size_t bits)
{
	if (!bits || bits >= 64)
		return (int64_t)value;
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

int64_t slice_signed_fixed(struct slice *slice, size_t width)
{
	return sign_extend(slice_fixed(slice, width), width * 8);
}

uint64_t slice_varint(struct slice *slice)
{
	uint64_t value = 0;

	for (unsigned shift = 0; slice->left && shift < 64; shift += 7) {
		uint8_t byte = *slice->next++;

		slice->left--;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	slice_fail(slice);
	return 0;
}

int64_t slice_signed_varint(struct slice *slice)
{
	size_t before = slice->left;
	uint64_t value = slice_varint(slice);

	return sign_extend(value, (before - slice->left) * 7);
}
