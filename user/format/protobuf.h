/* Writes protocol buffers as it goes, with no heap. A message's length comes before it, so each
 * outermost message must fit in the stream's buffer; otherwise the stream fails with -EMSGSIZE. */
#pragma once

#include "format/stream.h"

enum {
	PROTOBUF_MAX_DEPTH = 8,
	/* Longer text is cut, and ends in an ellipsis. */
	PROTOBUF_MAX_TEXT_BYTES = 16000,
};

/* Zero it, then set `stream`. */
struct protobuf {
	struct stream *stream;
	size_t depth;
	/* Where in the buffer the contents of each open message start. */
	size_t starts[PROTOBUF_MAX_DEPTH];
};

/* A nested message, or packed numbers. */
void protobuf_open(struct protobuf *protobuf, uint32_t field);
void protobuf_close(struct protobuf *protobuf);

/* One of the packed numbers of the open field. */
void protobuf_packed(struct protobuf *protobuf, uint64_t value);

/* Also for int32, int64, bool and enum fields. */
void protobuf_varint(struct protobuf *protobuf, uint32_t field, uint64_t value);
void protobuf_fixed64(struct protobuf *protobuf, uint32_t field, uint64_t value);
void protobuf_double(struct protobuf *protobuf, uint32_t field, double value);
void protobuf_bytes(struct protobuf *protobuf, uint32_t field, const void *bytes, size_t length);

/* Takes any bytes. Those of control characters and of broken UTF-8 become \xNN. */
void protobuf_text(struct protobuf *protobuf, uint32_t field, const char *text);
