/* Two passes: names and lines, since a later block may improve on an earlier one, then events. */
#include "capture/reader.h"

#include <inttypes.h>

#include "base/command_outline.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/decoder.h"
#include "capture/input.h"

enum {
	DAMAGE_RANGES_LISTED = 5,
	/* One byte of a payload can stand for 256 inlined calls, so their number is tied to the
	 * files' size. A frame or a stack takes about 50 bytes of memory. */
	EXPANDED_ITEMS = 1000000,
	EXPANDED_ITEMS_FOR_A_BYTE = 16,
};

struct capture_reader {
	VECTOR(struct capture_input) files;
	const struct warner *warner;
	struct capture_facts facts;
	struct name_table names;
	struct line_table lines;
	struct decoder decoder;
	struct buffer payload;
	struct arena arena;

	struct recording recording;
	/* Recordings are laid end to end, and their lengths together must fit a time. */
	uint64_t time_left;
	uint64_t latest_time;
	bool has_started;
	bool in_recording;
	uint32_t segment;
};

static void report_damage(struct capture_reader *reader, const struct capture_input *file)
{
	size_t listed = 0;

	vector_for_each(range, &file->index.damage) {
		reader->facts.damaged_bytes += range->end - range->start;
		if (listed++ >= DAMAGE_RANGES_LISTED)
			continue;
		if (range->end == file->index.file_bytes)
			warnf(reader->warner,
			      "%s is cut short or damaged: its last %s bytes are not a whole block",
			      file->name, text_count(range->end - range->start).text);
		else
			warnf(reader->warner,
			      "%s is damaged from byte %" PRIu64 " to %" PRIu64
			      "; the events or names there are missing",
			      file->name, range->start, range->end);
	}
	if (listed > DAMAGE_RANGES_LISTED)
		warnf(reader->warner, "%s is damaged in %zu more places", file->name,
		      listed - DAMAGE_RANGES_LISTED);
}

static void report_malformed(struct capture_reader *reader, const struct capture_input *file,
			     const struct block *block)
{
	reader->facts.damaged_bytes += BLOCK_HEADER_BYTES + (uint64_t)block->stored_bytes;
	warnf(reader->warner,
	      "%s is damaged: the block at byte %" PRIu64
	      " is malformed or past the limits, and part of it is missing",
	      file->name, block->file_offset);
}

/* A later format may append columns, which are passed over. Format 1's lack reads as empty. */
static bool read_columns(struct capture_reader *reader, const struct capture_input *file,
			 const struct block *block, struct slice *columns, size_t count)
{
	struct slice payload;

	if (!block_read_payload(file->fd, block, &reader->payload))
		return false;
	payload = slice_of(reader->payload.items, reader->payload.count);
	for (size_t index = 0; index < count; index++)
		columns[index] = index < COLUMN_FRAME_TYPES || payload.left
					 ? slice_take_sized(&payload)
					 : slice_of("", 0);
	return !payload.failed;
}

static void read_names_and_lines(struct capture_reader *reader, const struct capture_input *file)
{
	vector_for_each(block, &file->index.blocks) {
		struct slice names[NAMES_COLUMN_COUNT];
		struct slice lines[LINES_COLUMN_COUNT];
		bool intact = true;

		if (block->is_skipped)
			continue;
		if (block->type == BLOCK_NAMES)
			intact = read_columns(reader, file, block, names, NAMES_COLUMN_COUNT) &&
				 name_table_add_block(&reader->names, names);
		if (block->type == BLOCK_LINES)
			intact = read_columns(reader, file, block, lines, LINES_COLUMN_COUNT) &&
				 line_table_add_block(&reader->lines, lines);
		if (!intact)
			report_malformed(reader, file, block);
	}
}

static void put_aside(struct capture_reader *reader, struct capture_input *file)
{
	capture_input_put_aside(file, file - reader->files.items + 1);
}

/* Forgets the blocks of a file that is gone, with a warning. */
static bool resume(struct capture_reader *reader, struct capture_input *file)
{
	struct error err;

	if (file->index.blocks.count && capture_input_resume(file, &err)) {
		warnf(reader->warner, "%s", err.message);
		block_index_free(&file->index);
	}
	return file->index.blocks.count;
}

/* Returns whether the blocks that were left unskipped are intact, and few enough. */
static bool plan_range(struct capture_reader *reader, struct capture_range range)
{
	struct range_plan plan = { .range = range };
	bool needed_last = false;
	bool is_intact = true;

	vector_for_each(file, &reader->files) {
		bool is_needed;

		/* A pipe could not be opened again to read the rest. */
		if (!file->path)
			return false;
		if (!resume(reader, file))
			continue;
		is_needed = range_plan_add(&plan, &file->index);
		/* Lines and names that were found late are in the next file. */
		vector_for_each(block, &file->index.blocks) {
			if (block->type == BLOCK_NAMES || block->type == BLOCK_LINES)
				block->is_skipped = !is_needed && !needed_last;
			is_intact &= block->is_skipped ||
				     block_is_intact(file->fd, block, &reader->payload);
		}
		needed_last = is_needed;
		put_aside(reader, file);
	}
	reader->facts.is_partial = is_intact && range_plan_is_worthwhile(&plan);
	reader->facts.read =
		(struct capture_range){ plan.read.from, plan.read.to ? plan.read.to : plan.length };
	return reader->facts.is_partial;
}

static int open_files(struct capture_reader *reader, const char *const *paths, size_t count,
		      struct capture_range range, struct error *err)
{
	enum block_check check = range.from || range.to ? CHECK_HEADERS : CHECK_CONTENTS;

	for (size_t index = 0; index < count; index++) {
		struct capture_input *file;

		vector_extend_to(&reader->files, index + 1);
		file = vector_last(&reader->files);
		if (capture_input_open(file, paths[index], err) ||
		    block_index_build(&file->index, file->fd, file->name, check, err))
			return -err->code;
		put_aside(reader, file);
	}
	if (check == CHECK_CONTENTS || plan_range(reader, range))
		return 0;
	vector_for_each(file, &reader->files) {
		if (!resume(reader, file))
			continue;
		block_index_free(&file->index);
		if (block_index_build(&file->index, file->fd, file->name, CHECK_CONTENTS, err))
			return -err->code;
		put_aside(reader, file);
	}
	return 0;
}

struct capture_reader *capture_reader_open_range(const char *const *paths, size_t count,
						 struct capture_range range,
						 const struct warner *warner, struct error *err)
{
	struct capture_reader *reader = must_calloc(1, sizeof(*reader));

	reader->warner = warner;
	reader->time_left = INT64_MAX;
	reader->decoder.catalog = catalog_new();
	reader->decoder.names = &reader->names;
	reader->decoder.lines = &reader->lines;
	reader->decoder.expand_inlines = true;
	if (open_files(reader, paths, count, range, err)) {
		capture_reader_free(reader);
		return NULL;
	}
	vector_for_each(file, &reader->files) {
		if (!resume(reader, file))
			continue;
		reader->facts.format_version =
			MAX(reader->facts.format_version, file->index.version);
		reader->facts.bytes += file->index.file_bytes;
		reader->facts.blocks += file->index.blocks.count;
		report_damage(reader, file);
		read_names_and_lines(reader, file);
		put_aside(reader, file);
	}
	return reader;
}

struct capture_reader *capture_reader_open(const char *const *paths, size_t count,
					   const struct warner *warner, struct error *err)
{
	return capture_reader_open_range(paths, count, (struct capture_range){ 0 }, warner, err);
}

static bool read_fields(struct capture_reader *reader, const struct capture_input *file,
			const struct block *block, struct recording *recording)
{
	const char *target = recording->target;
	bool intact =
		block_read_payload(file->fd, block, &reader->payload) &&
		recording_decode(recording, slice_of(reader->payload.items, reader->payload.count),
				 &reader->arena);

	if (reader->decoder.outline_commands && recording->target != target) {
		AUTO_FREE char *outline = command_outline_target(recording->target);

		recording->target = arena_copy_text(&reader->arena, outline);
	}
	return intact;
}

static void start_recording(struct capture_reader *reader, const struct recording *recording,
			    uint64_t time)
{
	struct event start = { .type = EVENT_START, .time = time, .recording = &reader->recording };

	reader->facts.checkpoint_time = 0;
	if (reader->recording.period_ns && recording->period_ns &&
	    reader->recording.period_ns != recording->period_ns)
		warnf(reader->warner, "the recordings were sampled at different rates, "
				      "so their samples do not weigh the same; "
				      "read them apart, or export with --view wall");
	if (time < reader->decoder.time && time >= reader->recording.start_ns &&
	    !strcmp(reader->recording.host, recording->host) &&
	    !strcmp(reader->recording.target, recording->target))
		warnf(reader->warner,
		      "two of the captures overlap, so that time counts twice; read each dump of a flight recorder alone");
	reader->recording = *recording;
	reader->has_started = reader->in_recording = true;
	decoder_start_recording(&reader->decoder);
	reader->decoder.time = time;
	reader->latest_time = time + MIN(reader->time_left, UINT64_MAX - time);
	sink_add(reader->decoder.sink, &start);
}

static void stop_recording(struct capture_reader *reader, const struct capture_input *file)
{
	struct recording *recording = &reader->recording;
	struct event stop = { .type = EVENT_STOP, .recording = recording };

	if (!reader->in_recording)
		return;
	recording->end_ns = MIN(recording->end_ns, reader->latest_time);
	recording->end_ns = MAX(recording->end_ns, reader->decoder.time);
	reader->time_left = reader->latest_time - recording->end_ns;
	if (recording->ending == ENDING_UNFINISHED)
		warnf(reader->warner,
		      "%s has no end block, so whatever came after %s is missing\n"
		      "  the recorder was killed or is still running, or the file was cut short",
		      file->name,
		      text_duration(recording->end_ns - MIN(recording->start_ns, recording->end_ns))
			      .text);
	stop.time = recording->end_ns;
	sink_add(reader->decoder.sink, &stop);
	reader->in_recording = false;
}

/* Any segment block of the file can stand in for a first one that is damaged. */
static void start_without_segment_block(struct capture_reader *reader,
					const struct capture_input *file, const struct block *block)
{
	const struct block *end = file->index.blocks.items + file->index.blocks.count;
	struct recording recording = recording_blank();
	const struct block *later = block;

	while (later < end && later->type != BLOCK_SEGMENT && later->type != BLOCK_END)
		later++;
	if (later == end || later->type != BLOCK_SEGMENT ||
	    !read_fields(reader, file, later, &recording)) {
		warnf(reader->warner,
		      "%s has lost its metadata: the target and sampling rate are unknown",
		      file->name);
		recording.start_ns = block->first_time;
	}
	start_recording(reader, &recording, block->first_time);
}

static bool read_segment_block(struct capture_reader *reader, const struct capture_input *file,
			       const struct block *block)
{
	struct recording recording = recording_blank();

	if (!read_fields(reader, file, block, &recording))
		return false;
	if (recording.start_unix_ns != reader->recording.start_unix_ns)
		stop_recording(reader, file);
	if (!reader->in_recording)
		start_recording(reader, &recording, block->first_time);
	return true;
}

static bool read_block(struct capture_reader *reader, const struct capture_input *file,
		       const struct block *block)
{
	bool has_events = block->type == BLOCK_EVENTS || block->type == BLOCK_CHECKPOINT;
	struct slice columns[EVENT_COLUMN_COUNT];
	bool intact;

	if (block->type == BLOCK_CHECKPOINT)
		reader->facts.checkpoint_time = block->first_time;
	if (block->type == BLOCK_NAMES || block->type == BLOCK_LINES ||
	    (block->type == BLOCK_CHECKPOINT && !block->is_entry))
		return true;
	if (block->type != BLOCK_SEGMENT && !has_events && block->type != BLOCK_END) {
		reader->facts.skipped_blocks++;
		return true;
	}
	if (block->type == BLOCK_SEGMENT || block->segment != reader->segment) {
		decoder_start_segment(&reader->decoder);
		reader->segment = block->segment;
		reader->facts.segments++;
	}
	if (block->type == BLOCK_SEGMENT)
		return read_segment_block(reader, file, block);
	if (!reader->in_recording)
		start_without_segment_block(reader, file, block);
	if (has_events && block->last_time > reader->latest_time)
		return false;
	if (block->is_skipped) {
		reader->decoder.time = MAX(reader->decoder.time, block->last_time);
		return true;
	}
	if (has_events)
		return read_columns(reader, file, block, columns, EVENT_COLUMN_COUNT) &&
		       decoder_read_block(&reader->decoder, columns, block->first_time,
					  block->last_time);
	intact = read_fields(reader, file, block, &reader->recording) &&
		 reader->recording.end_ns <= reader->latest_time;
	stop_recording(reader, file);
	return intact;
}

/* For a capture of which only names are left, so that no sink needs a case of its own. */
static void send_empty_recording(struct capture_reader *reader)
{
	struct recording blank = recording_blank();

	warnf(reader->warner, "%s holds no recording", reader->files.items->name);
	start_recording(reader, &blank, 0);
	sink_add(reader->decoder.sink, &(struct event){ .type = EVENT_STOP, .recording = &blank });
}

void capture_reader_keep_inlines_folded(struct capture_reader *reader)
{
	reader->decoder.expand_inlines = false;
}

void capture_reader_outline_commands(struct capture_reader *reader)
{
	reader->decoder.outline_commands = true;
}

void capture_reader_replay(struct capture_reader *reader, struct sink *sink)
{
	reader->decoder.sink = sink;
	reader->decoder.expansion_limit =
		EXPANDED_ITEMS + EXPANDED_ITEMS_FOR_A_BYTE * reader->facts.bytes;
	vector_for_each(file, &reader->files) {
		if (!resume(reader, file))
			continue;
		vector_for_each(block, &file->index.blocks) {
			if (!read_block(reader, file, block))
				report_malformed(reader, file, block);
		}
		stop_recording(reader, file);
		file_close(&file->fd);
	}
	/* Frees what only decoding needs. */
	decoder_start_recording(&reader->decoder);
	if (!reader->has_started)
		send_empty_recording(reader);
	if (reader->decoder.folded_inlines)
		warnf(reader->warner,
		      "the capture has more inlined calls than the limits allow, so "
		      "some count as their callers; --no-inlines treats all alike");
	if (reader->facts.skipped_blocks)
		warnf(reader->warner,
		      "skipped %" PRIu64 " %s of a kind that only a newer bpfprof can read",
		      reader->facts.skipped_blocks,
		      text_plural(reader->facts.skipped_blocks, "block", "blocks"));
	if (reader->decoder.skipped_events)
		warnf(reader->warner,
		      "skipped %" PRIu64 " %s of a kind that only a newer bpfprof can read",
		      reader->decoder.skipped_events,
		      text_plural(reader->decoder.skipped_events, "event", "events"));
}

struct catalog *capture_reader_catalog(const struct capture_reader *reader)
{
	return reader->decoder.catalog;
}

const struct capture_facts *capture_reader_facts(const struct capture_reader *reader)
{
	return &reader->facts;
}

void capture_reader_free(struct capture_reader *reader)
{
	if (!reader)
		return;
	vector_for_each(file, &reader->files)
		capture_input_free(file);
	vector_free(&reader->files);
	catalog_free(reader->decoder.catalog);
	decoder_free(&reader->decoder);
	name_table_free(&reader->names);
	line_table_free(&reader->lines);
	buffer_free(&reader->payload);
	arena_free(&reader->arena);
	free(reader);
}
