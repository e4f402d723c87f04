/* The whole recording in one file, or on a pipe. */
#include <unistd.h>

#include "analysis/live_threads.h"
#include "capture/writer.h"
#include "store/capture_output.h"
#include "store/store.h"

struct file_store {
	struct store store;
	struct output_file output;
	struct capture_writer *writer;
	struct live_threads threads;
};

static struct file_store *file_store_of(struct store *store)
{
	return CONTAINER_OF(store, struct file_store, store);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct file_store *file = CONTAINER_OF(sink, struct file_store, store.live.sink);

	if (event->type == EVENT_FORGET_STACKS) {
		capture_writer_start_checkpoint(file->writer, event->time);
		live_threads_replay(&file->threads, event->time, capture_writer_sink(file->writer));
	}
	live_threads_add(&file->threads, event);
	sink_add(capture_writer_sink(file->writer), event);
}

static bool flush(struct store *store)
{
	struct file_store *file = file_store_of(store);
	int result = capture_writer_flush(file->writer);

	store->bytes = capture_writer_bytes(file->writer);
	if (result && !store->failure.code)
		output_file_explain(&file->output, -result, &store->failure);
	return !result;
}

static int publish(struct store *store, bool must_keep, struct error *err)
{
	struct output_file *output = &file_store_of(store)->output;

	if (!output_file_commit(output, true, err))
		return 0;
	if (must_keep)
		output_file_rescue(output, err);
	return -err->code;
}

static void free_store(struct store *store)
{
	struct file_store *file = file_store_of(store);

	capture_writer_free(file->writer);
	live_threads_free(&file->threads);
	output_file_close(&file->output);
	free(file);
}

struct store *file_store_open(const struct store_options *options, struct error *err)
{
	struct file_store *file = must_calloc(1, sizeof(*file));

	if (capture_output_open(&file->output, options->request->path, options->invoker,
				options->warner, err) ||
	    output_file_reserve(&file->output, err)) {
		free_store(&file->store);
		return NULL;
	}
	file->writer = capture_writer_new(file->output.fd, options->catalog);
	file->threads = live_threads_of(options->catalog);
	file->store = (struct store){
		.live.sink.add = add_event,
		.flush = flush,
		.publish = publish,
		.free = free_store,
		.uses_standard_output = output_file_is_descriptor(&file->output, STDOUT_FILENO),
	};
	return &file->store;
}
