/* A stream into a file. A second thread compresses and writes each bufferful while the next is
 * made, since for a large export the two take about as long. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "format/stream.h"

enum compression {
	UNCOMPRESSED,
	GZIP,
};

/* Leave `out` alone until the stream is closed. Write errors are left on it too. */
struct stream file_stream_open(FILE *out, enum compression compression);

/* Flushes and frees the stream, and returns its error. */
int file_stream_close(struct stream *stream);

/* A stream that ends in memory instead. It gathers in `spare`, and needs only flushing. */
struct stream stream_into_buffer(struct buffer *buffer, uint8_t *spare, size_t spare_bytes);
