#include "capture/writer.h"

#include <zstd.h>

#include "base/file.h"
#include "capture/block.h"
#include "capture/encoder.h"

enum {
	/* Small blocks can afford a thorough search; under a flood of events speed matters more. */
	THOROUGH_LEVEL = 12,
	FAST_LEVEL = 1,
	THOROUGH_MAX_BYTES = 256 << 10,
	/* A block is cut early when it holds this much. */
	BLOCK_TARGET_BYTES = 1 << 20,
	/* Shorter columns would not pay for entropy tables of their own. */
	SEPARATE_COLUMN_BYTES = 128,
};

struct capture_writer {
	struct sink sink;
	int fd;
	int write_result;
	uint64_t bytes_written;
	ZSTD_CCtx *compressor;
	struct encoder encoder;
	/* The payload of each segment's first block. */
	struct buffer metadata;
	uint32_t segment;
	struct buffer unwritten;
};

static void append_block(struct capture_writer *writer, enum block_type type, uint64_t first_time,
			 uint64_t last_time, const struct buffer *parts, size_t part_count)
{
	struct block block = {
		.type = type,
		.segment = writer->segment,
		.first_time = first_time,
		.last_time = last_time,
	};

	block_append(&writer->unwritten, writer->compressor, &block, parts, part_count);
}

/* The payload is each column after its length. */
static void append_columns(struct capture_writer *writer, enum block_type type,
			   const struct buffer *columns, size_t column_count)
{
	struct buffer parts[EVENT_COLUMN_COUNT] = { 0 };
	size_t payload_bytes = 0;
	size_t last = 0;

	for (size_t index = 0; index < column_count; index++) {
		if (parts[last].count >= SEPARATE_COLUMN_BYTES &&
		    columns[index].count >= SEPARATE_COLUMN_BYTES)
			last++;
		buffer_append_sized(&parts[last], columns[index].items, columns[index].count);
		payload_bytes += columns[index].count;
	}
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel,
			       payload_bytes <= THOROUGH_MAX_BYTES ? THOROUGH_LEVEL : FAST_LEVEL);
	append_block(writer, type, writer->encoder.first_time, writer->encoder.last_time, parts,
		     last + 1);
	for (size_t index = 0; index <= last; index++)
		buffer_free(&parts[index]);
}

/* Names go first, so that no cut leaves a frame without its name. */
static void append_events(struct capture_writer *writer)
{
	struct encoder *encoder = &writer->encoder;

	if (encoder->new_names.count) {
		struct buffer columns[NAMES_COLUMN_COUNT] = { 0 };

		names_encode(encoder->new_names.items, encoder->new_names.count, columns);
		append_columns(writer, BLOCK_NAMES, columns, NAMES_COLUMN_COUNT);
		for (int column = 0; column < NAMES_COLUMN_COUNT; column++)
			buffer_free(&columns[column]);
	}
	append_columns(writer, BLOCK_EVENTS, encoder->columns, EVENT_COLUMN_COUNT);
	encoder_start_block(encoder);
}

int capture_writer_flush(struct capture_writer *writer)
{
	if (writer->encoder.event_count)
		append_events(writer);
	if (!writer->write_result)
		writer->write_result = file_write_all(writer->fd, writer->unwritten.items,
						      writer->unwritten.count);
	if (!writer->write_result)
		writer->bytes_written += writer->unwritten.count;
	writer->unwritten.count = 0;
	return writer->write_result;
}

static void start_segment(struct capture_writer *writer, uint64_t time)
{
	capture_writer_flush(writer);
	writer->segment++;
	encoder_start_segment(&writer->encoder);
	append_block(writer, BLOCK_SEGMENT, time, time, &writer->metadata, 1);
}

static void finish(struct capture_writer *writer, const struct event *stop)
{
	AUTO_BUFFER struct buffer outcome = { 0 };

	capture_writer_flush(writer);
	recording_encode(stop->recording, false, &outcome);
	append_block(writer, BLOCK_END, stop->time, stop->time, &outcome, 1);
	capture_writer_flush(writer);
}

static bool block_is_full(const struct encoder *encoder)
{
	size_t bytes = 0;

	for (int column = 0; column < EVENT_COLUMN_COUNT; column++)
		bytes += encoder->columns[column].count;
	return bytes + encoder->new_name_bytes >= BLOCK_TARGET_BYTES;
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct capture_writer *writer = CONTAINER_OF(sink, struct capture_writer, sink);

	switch (event->type) {
	case EVENT_START:
		recording_encode(event->recording, true, &writer->metadata);
		block_append_file_header(&writer->unwritten);
		start_segment(writer, event->time);
		break;
	case EVENT_FORGET_STACKS:
		start_segment(writer, event->time);
		break;
	case EVENT_STOP:
		finish(writer, event);
		break;
	default:
		encoder_add(&writer->encoder, event);
		if (block_is_full(&writer->encoder))
			capture_writer_flush(writer);
	}
}

struct capture_writer *capture_writer_new(int fd, const struct catalog *catalog)
{
	struct capture_writer *writer = must_calloc(1, sizeof(*writer));

	writer->sink.add = add_event;
	writer->fd = fd;
	writer->encoder.catalog = catalog;
	writer->compressor = ZSTD_createCCtx();
	if (!writer->compressor)
		abort();
	return writer;
}

struct sink *capture_writer_sink(struct capture_writer *writer)
{
	return &writer->sink;
}

uint64_t capture_writer_bytes(const struct capture_writer *writer)
{
	return writer->bytes_written;
}

void capture_writer_free(struct capture_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->compressor);
	encoder_free(&writer->encoder);
	buffer_free(&writer->metadata);
	buffer_free(&writer->unwritten);
	free(writer);
}
