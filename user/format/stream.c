#include "format/stream.h"

void stream_drain(struct stream *stream, size_t length)
{
	if (length && !stream->error)
		stream->error = stream->drain(stream->context, stream->bytes, length);
	stream->count -= length;
	memmove(stream->bytes, stream->bytes + length, stream->count);
}

int stream_flush(struct stream *stream)
{
	stream_drain(stream, stream->count);
	return stream->error;
}

void stream_write_in_parts(struct stream *stream, const void *bytes, size_t length)
{
	if (!stream_flush(stream))
		stream->error = stream->drain(stream->context, bytes, length);
}
