/* A series of captures. Each event is in exactly one, and each starts where the last one ends.
 *
 * A piece takes its name only once the one before is complete, so all but the newest can be moved
 * away at any time. */
#include <stdatomic.h>
#include <unistd.h>

#include "analysis/live_threads.h"
#include "base/file.h"
#include "capture/writer.h"
#include "store/excerpt.h"
#include "store/series.h"

struct piece {
	struct series_file file;
	/* NULL if there is no such piece. */
	struct capture_writer *writer;
	struct recording recording;
};

struct rotating_store {
	struct store store;
	struct store_options options;
	struct series series;
	struct live_threads threads;
	atomic_bool published;

	struct recording whole;
	struct arena arena;
	struct piece current;
	/* Has all its events, and waits for their source lines. */
	struct piece ending;
	uint64_t next_boundary;
	uint64_t earlier_bytes;
};

static struct rotating_store *rotation_of(struct store *store)
{
	return CONTAINER_OF(store, struct rotating_store, store);
}

static void flush_piece(struct rotating_store *rotation, struct piece *piece)
{
	int result = capture_writer_flush(piece->writer);

	if (result && !rotation->store.failure.code)
		output_file_explain(&piece->file.output, -result, &rotation->store.failure);
}

static void close_piece(struct piece *piece)
{
	capture_writer_free(piece->writer);
	series_file_close(&piece->file);
	piece->writer = NULL;
}

static void send_bound(const struct rotating_store *rotation, struct piece *piece,
		       enum event_type type, uint64_t time)
{
	struct event event = { .type = type, .time = time, .recording = &piece->recording };

	series_label(&rotation->series, &piece->file, &piece->recording);
	sink_add(capture_writer_sink(piece->writer), &event);
}

static int open_piece(struct rotating_store *rotation, struct piece *piece, struct error *err)
{
	series_next(&rotation->series, &piece->file);
	if (series_file_open(&rotation->series, &piece->file, err)) {
		close_piece(piece);
		return -err->code;
	}
	piece->writer = capture_writer_new(piece->file.output.fd, rotation->options.catalog);
	return 0;
}

/* A start that fails should remove nothing, so the first file prunes the series only once it is
 * named, unless the disk is too full to create it or to start it. */
static int open_first_piece(struct rotating_store *rotation, struct error *err)
{
	int result = open_piece(rotation, &rotation->current, err);

	if (!file_is_out_of_space(result))
		return result;
	series_prune(&rotation->series);
	return open_piece(rotation, &rotation->current, err);
}

static void start_first_piece(struct rotating_store *rotation, uint64_t time)
{
	struct piece *piece = &rotation->current;
	int fd = piece->file.output.fd;

	piece->recording = rotation->whole;
	send_bound(rotation, piece, EVENT_START, time);
	if (!file_is_out_of_space(capture_writer_flush(piece->writer)))
		return;
	series_prune(&rotation->series);
	if (ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET))
		return;
	capture_writer_free(piece->writer);
	piece->writer = capture_writer_new(fd, rotation->options.catalog);
	send_bound(rotation, piece, EVENT_START, time);
}

static void finish_ending_piece(struct rotating_store *rotation)
{
	struct piece *piece = &rotation->ending;

	if (!piece->writer)
		return;
	send_bound(rotation, piece, EVENT_STOP, piece->recording.end_ns);
	flush_piece(rotation, piece);
	rotation->earlier_bytes += capture_writer_bytes(piece->writer);
	close_piece(piece);
}

static void name_current_piece(struct rotating_store *rotation)
{
	struct store *store = &rotation->store;
	struct series_file *file = &rotation->current.file;
	struct error err;

	if (!rotation->published || store->file_number == file->number || store->failure.code)
		return;
	if (!store->file_number)
		series_prune(&rotation->series);
	flush_piece(rotation, &rotation->current);
	if (store->failure.code)
		return;
	if (output_file_commit(&file->output, false, &err)) {
		if (!output_file_rescue(&file->output, &err)) {
			store->failure = err;
			return;
		}
		warnf(rotation->options.warner, "%s", err.message);
	}
	store->file_number = file->number;
}

/* After a long stop of the recorder, empty pieces would only push the others out. */
static void rotate(struct rotating_store *rotation, uint64_t now)
{
	uint64_t length = rotation->options.request->rotate_ns;
	uint64_t boundary = rotation->next_boundary;
	struct piece next = { .recording = excerpt_from(&rotation->whole, boundary) };

	finish_ending_piece(rotation);
	name_current_piece(rotation);
	if (rotation->store.failure.code)
		return;
	series_prune(&rotation->series);
	if (open_piece(rotation, &next, &rotation->store.failure))
		return;
	rotation->ending = rotation->current;
	rotation->ending.recording =
		excerpt_between(&rotation->whole, rotation->current.recording.start_ns, boundary);
	flush_piece(rotation, &rotation->ending);
	rotation->current = next;
	send_bound(rotation, &rotation->current, EVENT_START, boundary);
	live_threads_replay(&rotation->threads, boundary, capture_writer_sink(next.writer));
	rotation->next_boundary += (now - boundary) / length * length + length;
}

static void rotate_if_due(struct rotating_store *rotation, uint64_t now)
{
	if (!rotation->published || now < rotation->next_boundary) {
		/* No piece may end before its last event. */
		rotation->next_boundary = MAX(rotation->next_boundary, now);
		return;
	}
	rotate(rotation, now);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct rotating_store *rotation =
		CONTAINER_OF(sink, struct rotating_store, store.live.sink);
	struct piece *current = &rotation->current;

	if (event->type == EVENT_START) {
		rotation->whole = recording_copy(event->recording, &rotation->arena);
		rotation->next_boundary = event->time + rotation->options.request->rotate_ns;
		start_first_piece(rotation, event->time);
		live_threads_add(&rotation->threads, event);
		return;
	}
	if (event->type == EVENT_STOP) {
		finish_ending_piece(rotation);
	} else if (!rotation->store.failure.code) {
		rotate_if_due(rotation, event->time);
	}
	sink_add(capture_writer_sink(current->writer), event);
	live_threads_add(&rotation->threads, event);
}

static void advance(struct live_sink *live, uint64_t now)
{
	struct rotating_store *rotation = CONTAINER_OF(live, struct rotating_store, store.live);
	struct piece *ending = &rotation->ending;

	if (!rotation->store.failure.code)
		rotate_if_due(rotation, now);
	if (ending->writer) {
		flush_piece(rotation, ending);
		if (capture_writer_awaits_lines(ending->writer) &&
		    now < ending->recording.end_ns + EXCERPT_LINES_TIMEOUT_NS)
			return;
	}
	finish_ending_piece(rotation);
	name_current_piece(rotation);
}

static bool flush(struct store *store)
{
	struct rotating_store *rotation = rotation_of(store);

	flush_piece(rotation, &rotation->current);
	store->bytes = rotation->earlier_bytes + capture_writer_bytes(rotation->current.writer);
	return !store->failure.code;
}

static int publish(struct store *store, bool must_keep, struct error *err)
{
	(void)must_keep;
	(void)err;
	rotation_of(store)->published = true;
	return 0;
}

static int complete(struct store *store, struct error *err)
{
	name_current_piece(rotation_of(store));
	*err = store->failure;
	return -err->code;
}

static void free_store(struct store *store)
{
	struct rotating_store *rotation = rotation_of(store);

	close_piece(&rotation->ending);
	close_piece(&rotation->current);
	series_close(&rotation->series);
	live_threads_free(&rotation->threads);
	arena_free(&rotation->arena);
	free(rotation);
}

struct store *rotating_store_open(const struct store_options *options, struct error *err)
{
	struct rotating_store *rotation = must_calloc(1, sizeof(*rotation));

	rotation->options = *options;
	rotation->threads = live_threads_of(options->catalog);
	rotation->store = (struct store){
		.live = { { add_event }, advance },
		.flush = flush,
		.publish = publish,
		.complete = complete,
		.free = free_store,
	};
	if (series_open(&rotation->series, &rotation->options, err) ||
	    open_first_piece(rotation, err)) {
		free_store(&rotation->store);
		return NULL;
	}
	return &rotation->store;
}
