/* Buffered output that needs no heap and never aborts, so that libbpfprof can use it in a host.
 * The first failure is kept and all later output is dropped: a writer checks once, at the end. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Zero it, then set the first four members. */
struct stream {
	uint8_t *bytes;
	size_t capacity;
	/* Takes all the bytes and returns 0, or returns a negative errno value. */
	int (*drain)(void *context, const void *bytes, size_t length);
	void *context;

	size_t count;
	/* 0, or a negative errno value. */
	int error;
};

/* Drains the first `length` buffered bytes, and moves the rest to the front. */
void stream_drain(struct stream *stream, size_t length);

/* Drains everything, and returns `error`. */
int stream_flush(struct stream *stream);

void stream_write_in_parts(struct stream *stream, const void *bytes, size_t length);

static inline void stream_write(struct stream *stream, const void *bytes, size_t length)
{
	if (length > stream->capacity - stream->count) {
		stream_write_in_parts(stream, bytes, length);
		return;
	}
	memcpy(stream->bytes + stream->count, bytes, length);
	stream->count += length;
}
