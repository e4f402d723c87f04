#include "store/flight_log.h"

#include <zstd.h>

enum {
	/* More slices would match the window more closely, but repeat stack definitions more often.
	 */
	SLICES_PER_WINDOW = 8,
};

struct kept_block {
	struct block block;
	uint8_t *bytes;
	size_t length;
	bool in_opening;
};

struct flight_slice {
	uint64_t start;
	uint64_t bytes;
	uint64_t opening_bytes;
	VECTOR(struct kept_block) blocks;
};

static void keep_block(struct block_keeper *keeper, const struct block *block, struct slice bytes)
{
	struct flight_log *log = CONTAINER_OF(keeper, struct flight_log, keeper);
	struct flight_slice *slice = vector_last(&log->slices);
	struct kept_block kept = { *block, NULL, bytes.left, log->in_opening };

	if (block->type == BLOCK_END)
		return;
	kept.bytes = memcpy(must_calloc(1, bytes.left), bytes.next, bytes.left);
	vector_push(&slice->blocks, kept);
	slice->bytes += bytes.left + sizeof(kept);
	log->bytes += bytes.left + sizeof(kept);
	log->last_segment = block->segment;
}

void flight_log_open(struct flight_log *log)
{
	log->keeper.keep = keep_block;
	log->writer = capture_writer_new(-1, log->threads->catalog);
	capture_writer_divert(log->writer, &log->keeper);
}

void flight_log_add(struct flight_log *log, const struct event *event)
{
	if (event->type == EVENT_START)
		vector_push(&log->slices, (struct flight_slice){ .start = event->time });
	sink_add(capture_writer_sink(log->writer), event);
}

static void start_slice(struct flight_log *log, uint64_t now)
{
	struct event new_segment = { .type = EVENT_FORGET_STACKS, .time = now };
	struct sink *writer = capture_writer_sink(log->writer);

	capture_writer_flush(log->writer);
	vector_push(&log->slices, (struct flight_slice){ .start = now });
	log->in_opening = true;
	sink_add(writer, &new_segment);
	live_threads_replay(log->threads, now, writer);
	capture_writer_flush(log->writer);
	log->in_opening = false;
	vector_last(&log->slices)->opening_bytes = vector_last(&log->slices)->bytes;
	sink_add(writer, &new_segment);
}

static void drop_oldest_slice(struct flight_log *log)
{
	struct flight_slice *slice = &log->slices.items[0];

	vector_for_each(kept, &slice->blocks)
		free(kept->bytes);
	vector_free(&slice->blocks);
	log->bytes -= slice->bytes;
	vector_splice(&log->slices, 0, 1, 0);
}

void flight_log_advance(struct flight_log *log, uint64_t now)
{
	const struct flight_slice *newest = vector_last(&log->slices);

	if (now - newest->start >= log->window_ns / SLICES_PER_WINDOW ||
	    newest->bytes >= log->max_bytes / SLICES_PER_WINDOW + newest->opening_bytes)
		start_slice(log, now);
	while (log->slices.count > 1 && log->slices.items[1].start + log->window_ns <= now)
		drop_oldest_slice(log);
	/* The newest slice may be empty still. */
	while (log->slices.count > 2 && log->bytes > log->max_bytes) {
		drop_oldest_slice(log);
		log->fell_short = true;
	}
}

uint64_t flight_log_start(const struct flight_log *log)
{
	return log->slices.items[0].start;
}

/* Late names and lines blocks belong to whichever segment was open, so a dump always keeps them. */
static bool repeats_the_past(const struct kept_block *kept)
{
	return kept->in_opening &&
	       (kept->block.type == BLOCK_SEGMENT || kept->block.type == BLOCK_EVENTS);
}

void flight_log_dump(const struct flight_log *log, const struct recording *recording,
		     struct buffer *out)
{
	struct block end = { .type = BLOCK_END,
			     .segment = log->last_segment,
			     .first_time = recording->end_ns,
			     .last_time = recording->end_ns };
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	AUTO_BUFFER struct buffer metadata = { 0 };
	AUTO_BUFFER struct buffer outcome = { 0 };

	if (!compressor)
		fail_for_memory();
	recording_encode(recording, true, &metadata);
	recording_encode(recording, false, &outcome);
	vector_reserve(out, out->count + log->bytes);
	block_append_file_header(out);
	vector_for_each(slice, &log->slices) {
		vector_for_each(kept, &slice->blocks) {
			if (slice != log->slices.items && repeats_the_past(kept))
				continue;
			if (kept->block.type == BLOCK_SEGMENT)
				block_append(out, compressor, &kept->block, &metadata, 1);
			else
				buffer_append(out, kept->bytes, kept->length);
		}
	}
	block_append(out, compressor, &end, &outcome, 1);
	ZSTD_freeCCtx(compressor);
}

void flight_log_free(struct flight_log *log)
{
	capture_writer_free(log->writer);
	while (log->slices.count)
		drop_oldest_slice(log);
	vector_free(&log->slices);
}
