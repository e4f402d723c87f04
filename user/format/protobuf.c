#include "format/protobuf.h"

#include <errno.h>

#include "base/text.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_SIZED = 2,
};

enum {
	VARINT_MAX_BYTES = 10,
};

/* Drains all that precedes the open messages, whose lengths are still to be filled in. */
static bool drain_for(struct protobuf *protobuf, size_t length)
{
	struct stream *stream = protobuf->stream;
	size_t finished = protobuf->depth ? protobuf->starts[0] - 1 : stream->count;

	if (stream->error)
		return false;
	stream_drain(stream, finished);
	for (size_t level = 0; level < protobuf->depth; level++)
		protobuf->starts[level] -= finished;
	if (!stream->error && length > stream->capacity - stream->count)
		stream->error = -EMSGSIZE;
	return !stream->error;
}

static inline bool reserve(struct protobuf *protobuf, size_t length)
{
	const struct stream *stream = protobuf->stream;

	return length <= stream->capacity - stream->count || drain_for(protobuf, length);
}

static inline size_t encode_varint(uint8_t *out, uint64_t value)
{
	size_t length = 0;

	for (; value >= 0x80; value >>= 7)
		out[length++] = value | 0x80;
	out[length] = value;
	return length + 1;
}

static void put_bytes(struct protobuf *protobuf, const void *bytes, size_t length)
{
	if (reserve(protobuf, length))
		stream_write(protobuf->stream, bytes, length);
}

void protobuf_packed(struct protobuf *protobuf, uint64_t value)
{
	struct stream *stream = protobuf->stream;

	if (reserve(protobuf, VARINT_MAX_BYTES))
		stream->count += encode_varint(stream->bytes + stream->count, value);
}

static inline void put_tag(struct protobuf *protobuf, uint32_t field, enum wire_type type)
{
	protobuf_packed(protobuf, field << 3 | type);
}

/* Most of a large trace's time goes here, so buffer space is checked once for both. */
static inline void put_tagged_varint(struct protobuf *protobuf, uint32_t field, enum wire_type type,
				     uint64_t value)
{
	struct stream *stream = protobuf->stream;
	uint8_t *start;
	size_t length;

	if (!reserve(protobuf, (size_t)2 * VARINT_MAX_BYTES))
		return;
	start = stream->bytes + stream->count;
	length = encode_varint(start, field << 3 | type);
	length += encode_varint(start + length, value);
	stream->count += length;
}

void protobuf_open(struct protobuf *protobuf, uint32_t field)
{
	/* Most lengths take one byte; closing moves the contents if not. */
	put_tagged_varint(protobuf, field, WIRE_SIZED, 0);
	protobuf->starts[protobuf->depth++] = protobuf->stream->count;
}

void protobuf_close(struct protobuf *protobuf)
{
	struct stream *stream = protobuf->stream;
	bool writable = reserve(protobuf, VARINT_MAX_BYTES) && !stream->error;
	size_t start = protobuf->starts[--protobuf->depth];
	size_t length = stream->count - start;
	uint8_t prefix[VARINT_MAX_BYTES];
	size_t extra;

	if (!writable)
		return;
	if (length < 0x80) {
		stream->bytes[start - 1] = length;
		return;
	}
	extra = encode_varint(prefix, length) - 1;
	memmove(stream->bytes + start + extra, stream->bytes + start, length);
	memcpy(stream->bytes + start - 1, prefix, extra + 1);
	stream->count += extra;
}

void protobuf_varint(struct protobuf *protobuf, uint32_t field, uint64_t value)
{
	put_tagged_varint(protobuf, field, WIRE_VARINT, value);
}

/* Both supported architectures are little-endian, as the encoding is. */
void protobuf_fixed64(struct protobuf *protobuf, uint32_t field, uint64_t value)
{
	put_tag(protobuf, field, WIRE_FIXED64);
	put_bytes(protobuf, &value, sizeof(value));
}

void protobuf_double(struct protobuf *protobuf, uint32_t field, double value)
{
	put_tag(protobuf, field, WIRE_FIXED64);
	put_bytes(protobuf, &value, sizeof(value));
}

void protobuf_bytes(struct protobuf *protobuf, uint32_t field, const void *bytes, size_t length)
{
	put_tag(protobuf, field, WIRE_SIZED);
	protobuf_packed(protobuf, length);
	put_bytes(protobuf, bytes, length);
}

static void put_escaped(struct protobuf *protobuf, uint8_t byte)
{
	static const char digits[] = "0123456789abcdef";
	const char escaped[] = { '\\', 'x', digits[byte >> 4], digits[byte & 0xf] };

	put_bytes(protobuf, escaped, sizeof(escaped));
}

static size_t printable_length(const char *text, size_t limit)
{
	size_t length = 0;

	while (length < limit) {
		uint32_t code_point = (uint8_t)text[length];
		bool is_plain = code_point >= ' ' && code_point <= '~';
		size_t step = is_plain ? 1 : text_decode(text + length, &code_point);

		if (!is_plain && (!step || text_is_control(code_point)))
			break;
		length += step;
	}
	return length;
}

void protobuf_text(struct protobuf *protobuf, uint32_t field, const char *text)
{
	size_t written = 0;

	protobuf_open(protobuf, field);
	while (*text && written < PROTOBUF_MAX_TEXT_BYTES) {
		size_t length = printable_length(text, PROTOBUF_MAX_TEXT_BYTES - written);

		if (length)
			put_bytes(protobuf, text, length);
		else
			put_escaped(protobuf, *text);
		text += length ? length : 1;
		written += length ? length : strlen("\\xNN");
	}
	if (*text)
		put_bytes(protobuf, "…", strlen("…"));
	protobuf_close(protobuf);
}
