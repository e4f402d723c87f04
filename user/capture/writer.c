#include "capture/writer.h"

#include <zstd.h>

#include "base/file.h"
#include "capture/encoder.h"
#include "capture/lines.h"

enum {
	/* A block is cut early when it holds this much. */
	BLOCK_TARGET_BYTES = 1 << 20,
	/* Shorter columns would not pay for entropy tables of their own. */
	SEPARATE_COLUMN_BYTES = 128,
};

struct code_offset {
	uint64_t offset;
	struct module_id module;
};

struct capture_writer {
	struct sink sink;
	int fd;
	struct block_keeper *keeper;
	int write_result;
	uint64_t bytes_written;
	ZSTD_CCtx *compressor;
	struct encoder encoder;
	/* The payload of each segment's first block. */
	struct buffer metadata;
	uint32_t segment;
	bool in_checkpoint;
	struct buffer unwritten;
	/* Those whose lines are not stored yet. */
	VECTOR(struct code_offset) wanted;
	/* In the segment's numbers. */
	uint32_t first_new_frame;
	size_t late_names_taken;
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
	if (!writer->keeper)
		return;
	writer->keeper->keep(writer->keeper, &block,
			     slice_of(writer->unwritten.items, writer->unwritten.count));
	writer->bytes_written += writer->unwritten.count;
	writer->unwritten.count = 0;
}

/* The payload is each column after its length. */
static void append_columns(struct capture_writer *writer, enum block_type type,
			   const struct buffer *columns, size_t column_count)
{
	struct buffer parts[EVENT_COLUMN_COUNT] = { 0 };
	size_t last = 0;

	for (size_t index = 0; index < column_count; index++) {
		if (parts[last].count >= SEPARATE_COLUMN_BYTES &&
		    columns[index].count >= SEPARATE_COLUMN_BYTES)
			last++;
		buffer_append_sized(&parts[last], columns[index].items, columns[index].count);
	}
	append_block(writer, type, writer->encoder.first_time, writer->encoder.last_time, parts,
		     last + 1);
	for (size_t index = 0; index <= last; index++)
		buffer_free(&parts[index]);
}

static void append_names(struct capture_writer *writer)
{
	struct encoder *encoder = &writer->encoder;
	struct buffer columns[NAMES_COLUMN_COUNT] = { 0 };

	if (!encoder->new_names.count)
		return;
	names_encode(encoder->new_names.items, encoder->new_names.count, columns);
	append_columns(writer, BLOCK_NAMES, columns, NAMES_COLUMN_COUNT);
	for (int column = 0; column < NAMES_COLUMN_COUNT; column++)
		buffer_free(&columns[column]);
	encoder->new_names.count = 0;
	encoder->new_name_bytes = 0;
}

/* The name must last until append_names(). */
static void add_name(struct capture_writer *writer, const struct module_id *module,
		     const struct symbol *symbol)
{
	vector_push(&writer->encoder.new_names, (struct named_range){ *module, *symbol });
	writer->encoder.new_name_bytes += strlen(symbol->name);
	if (writer->encoder.new_name_bytes >= BLOCK_TARGET_BYTES)
		append_names(writer);
}

static void add_late_names(struct capture_writer *writer)
{
	const struct catalog *catalog = writer->encoder.catalog;
	size_t first = writer->late_names_taken -
		       MIN(writer->late_names_taken, catalog->late_names_cleared);

	for (size_t index = first; index < catalog->late_names.count; index++) {
		const struct late_name *late = &catalog->late_names.items[index];

		add_name(writer, &catalog->modules.items[late->module].id, &late->symbol);
	}
	writer->late_names_taken = catalog->late_names_cleared + catalog->late_names.count;
}

static void append_lines(struct capture_writer *writer, struct line_table *lines)
{
	struct buffer columns[LINES_COLUMN_COUNT] = { 0 };

	if (!lines->bytes)
		return;
	line_table_encode(lines, columns);
	append_columns(writer, BLOCK_LINES, columns, LINES_COLUMN_COUNT);
	for (int column = 0; column < LINES_COLUMN_COUNT; column++)
		buffer_free(&columns[column]);
	line_table_free(lines);
}

static int compare_offsets(const void *left, const void *right)
{
	return memcmp(left, right, offsetof(struct code_offset, module) + sizeof(struct module_id));
}

/* Stores whatever has been found, and keeps the offsets that are still pending. */
static void append_sources(struct capture_writer *writer)
{
	struct source_finder *finder = writer->encoder.catalog->sources;
	AUTO_SOURCE struct source source = { 0 };
	struct line_table lines = { 0 };
	size_t pending = 0;

	vector_sort(&writer->wanted, compare_offsets);
	vector_for_each(wanted, &writer->wanted) {
		/* Each segment wants its own, so behind a slow file they would pile up. */
		if (pending && !compare_offsets(wanted, &writer->wanted.items[pending - 1]))
			continue;
		if (source_find(finder, &wanted->module, wanted->offset, &source) == SOURCE_PENDING)
			writer->wanted.items[pending++] = *wanted;
		if (source.symbol.size)
			add_name(writer, &wanted->module, &source.symbol);
		if (source.levels.count)
			line_table_add(&lines, &wanted->module, wanted->offset, &source);
		if (lines.bytes >= BLOCK_TARGET_BYTES)
			append_lines(writer, &lines);
	}
	writer->wanted.count = pending;
	append_names(writer);
	append_lines(writer, &lines);
}

void capture_writer_want_lines(struct capture_writer *writer, const struct module_id *module,
			       uint64_t offset)
{
	vector_push(&writer->wanted, (struct code_offset){ offset, *module });
}

bool capture_writer_awaits_lines(const struct capture_writer *writer)
{
	return writer->wanted.count;
}

static void want_new_frames(struct capture_writer *writer)
{
	const struct catalog *catalog = writer->encoder.catalog;
	const struct numbering *frames = &writer->encoder.frames;

	for (size_t index = 0; index < frames->assigned.count; index++) {
		const struct frame *frame = &catalog->frames.items[index];
		const struct module *module = &catalog->modules.items[frame->module];

		if (frames->assigned.items[index] >= writer->first_new_frame &&
		    module->kind == MODULE_ELF)
			capture_writer_want_lines(writer, &module->id, frame->offset);
	}
	writer->first_new_frame = frames->next;
}

int capture_writer_flush(struct capture_writer *writer)
{
	/* Names go first, so that no cut leaves a frame without its name. */
	add_late_names(writer);
	append_names(writer);
	if (writer->encoder.event_count) {
		append_columns(writer, writer->in_checkpoint ? BLOCK_CHECKPOINT : BLOCK_EVENTS,
			       writer->encoder.columns, EVENT_COLUMN_COUNT);
		want_new_frames(writer);
		encoder_start_block(&writer->encoder);
	}
	append_sources(writer);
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
	writer->in_checkpoint = false;
	writer->segment++;
	encoder_start_segment(&writer->encoder);
	writer->first_new_frame = writer->encoder.frames.next;
	append_block(writer, BLOCK_SEGMENT, time, time, &writer->metadata, 1);
}

void capture_writer_start_checkpoint(struct capture_writer *writer, uint64_t time)
{
	start_segment(writer, time);
	writer->in_checkpoint = true;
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
		if (!writer->keeper)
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
	writer->late_names_taken = catalog->late_names_cleared + catalog->late_names.count;
	/* At zstd's default level: level 12 saves 3 to 6%, and takes 4 to 14 times the CPU. */
	writer->compressor = ZSTD_createCCtx();
	if (!writer->compressor)
		fail_for_memory();
	return writer;
}

void capture_writer_divert(struct capture_writer *writer, struct block_keeper *keeper)
{
	writer->keeper = keeper;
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
	vector_free(&writer->wanted);
	free(writer);
}
