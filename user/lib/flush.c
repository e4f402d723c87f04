#include "lib/flush.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/secret_names.h"
#include "format/trace.h"
#include "lib/function_names.h"
#include "lib/host.h"
#include "lib/short_record.h"
#include "lib/threads.h"
#include "lib/trace_label.h"

struct open_slice {
	uint32_t level;
	const char *category;
	const char *name;
};

struct flush {
	struct flush_request *request;
	const struct ring *ring;
	struct function_names names;
	double ns_per_tick;

	/* For the current thread. `event` has its ids, and the time of its last event. */
	struct trace_event event;
	struct open_slice open[RING_MAX_LEVEL];
	size_t open_count;

	struct stream stream;
	struct trace_writer writer;
	uint8_t buffer[TRACE_BUFFER_BYTES];
	const struct ring_chunk *chunks[];
};

static const enum trace_event_type event_types[RING_KIND_COUNT] = {
	[RING_CALL] = TRACE_BEGIN,        [RING_ZONE] = TRACE_BEGIN,
	[RING_INSTANT] = TRACE_INSTANT,   [RING_FRAME_MARK] = TRACE_PROCESS_INSTANT,
	[RING_COUNTER] = TRACE_COUNTER,   [RING_FLOW_BEGIN] = TRACE_FLOW_BEGIN,
	[RING_FLOW_END] = TRACE_FLOW_END,
};

static int write_bytes(void *context, const void *bytes, size_t length)
{
	struct flush_request *request = context;

	return host_write(request->output->fd, bytes, length, &request->result->bytes);
}

static const char *name_after(const char *category)
{
	return category + strlen(category) + 1;
}

static void add_event(struct flush *flush, enum trace_event_type type, const char *category,
		      const char *name)
{
	flush->event.type = type;
	flush->event.category = category;
	flush->event.name = name;
	trace_add(&flush->writer, &flush->event);
	flush->request->result->events++;
}

/* Returns whether anything was open at that level or above. */
static bool end_from_level(struct flush *flush, uint32_t level)
{
	size_t before = flush->open_count;

	while (flush->open_count && flush->open[flush->open_count - 1].level >= level) {
		const struct open_slice *slice = &flush->open[--flush->open_count];

		add_event(flush, TRACE_END, slice->category, slice->name);
	}
	return flush->open_count < before;
}

static void write_record(struct flush *flush, const struct ring_record *record)
{
	bool ended_any = end_from_level(flush, record->level);
	const char *category = CALL_CATEGORY;
	const char *name;

	/* Without its begin, an end cannot be shown. */
	if (record->kind == RING_END)
		flush->request->result->dropped += !ended_any;
	if (record->kind == RING_END || record->kind == RING_THREAD_NAME)
		return;
	if (record->kind == RING_CALL) {
		name = function_names_get(&flush->names, record->subject);
	} else {
		category = flush->ring->texts + record->subject;
		name = name_after(category);
	}
	if (event_types[record->kind] == TRACE_BEGIN)
		flush->open[flush->open_count++] =
			(struct open_slice){ record->level, category, name };
	/* In a union with a counter's double. */
	flush->event.flow = record->value;
	add_event(flush, event_types[record->kind], category, name);
}

static void write_chunk(struct flush *flush, const struct ring_chunk *chunk)
{
	struct ring_record record = { 0 };

	for (uint32_t at = 0, length;
	     (length = short_record_read(flush->request->tracer, chunk, at, &record));
	     at += length) {
		int64_t ticks = (int64_t)(record.time - chunk->same_time_ticks);
		uint64_t ns = chunk->same_time_ns + (int64_t)((double)ticks * flush->ns_per_tick);

		flush->event.time_ns = MAX(flush->event.time_ns, ns);
		write_record(flush, &record);
	}
}

/* NULL if the thread has ended. */
static const struct writer *live_writer_of(const struct tracer *tracer,
					   const struct ring_chunk *chunk)
{
	const struct writer *writer = chunk->slot < FIRST_THREADS
					      ? &tracer->writers[chunk->slot]
					      : &tracer->later_writers[chunk->slot - FIRST_THREADS];

	return writer->serial == chunk->thread && thread_is_alive(writer->tid) ? writer : NULL;
}

/* The kernel's name may have changed since the thread's first event, and is then the better one. */
static void name_thread(struct flush *flush, const struct ring_chunk *last,
			const struct writer *live)
{
	uint32_t text = last->thread_name;
	char name[SLOT_NAME_BYTES] = "";
	struct ring_record record = { 0 };
	char path[64];

	for (uint32_t at = 0, length;
	     (length = short_record_read(flush->request->tracer, last, at, &record));
	     at += length) {
		if (record.kind == RING_THREAD_NAME)
			text = record.subject;
	}
	snprintf(path, sizeof(path), "/proc/self/task/%u/comm", last->tid);
	if (live && !live->is_named)
		host_read_text(path, name, sizeof(name));
	if (*name)
		name[strlen(name) - 1] = '\0';
	if (!*name)
		snprintf(name, sizeof(name), "%s", name_after(flush->ring->texts + text));
	secret_mask_thread_name(name, sizeof(name));
	trace_name_thread(&flush->writer, flush->event.pid, last->tid, name);
}

static void write_thread(struct flush *flush, const struct ring_chunk *const *chunks, size_t count)
{
	const struct writer *live = live_writer_of(flush->request->tracer, chunks[0]);

	flush->event.tid = chunks[0]->tid;
	flush->event.time_ns = 0;
	name_thread(flush, chunks[count - 1], live);
	for (size_t index = 0; index < count && !flush->stream.error; index++) {
		bool follows = index && chunks[index]->ordinal == chunks[index - 1]->ordinal + 1;

		end_from_level(flush, follows ? chunks[index]->gap_level : 0);
		write_chunk(flush, chunks[index]);
	}
	if (live) {
		end_from_level(flush, live->gap_level);
		flush->event.time_ns = MAX(flush->event.time_ns, flush->request->end_ns);
	}
	end_from_level(flush, 0);
}

static int compare_chunks(const void *left_pointer, const void *right_pointer)
{
	const struct ring_chunk *left = *(const struct ring_chunk *const *)left_pointer;
	const struct ring_chunk *right = *(const struct ring_chunk *const *)right_pointer;

	if (left->thread != right->thread)
		return COMPARE(left->thread, right->thread);
	return COMPARE(left->sequence, right->sequence);
}

static void write_threads(struct flush *flush, size_t chunks_touched)
{
	const struct ring *ring = flush->ring;
	size_t count = 0;
	size_t end;

	for (size_t index = 0; index < chunks_touched; index++) {
		if (chunk_status_of(ring->states[index]) >= CHUNK_OWNED)
			flush->chunks[count++] = &ring->chunks[index];
	}
	qsort(flush->chunks, count, sizeof(void *), compare_chunks);
	for (size_t first = 0; first < count; first = end) {
		end = first + 1;
		while (end < count && flush->chunks[end]->thread == flush->chunks[first]->thread)
			end++;
		write_thread(flush, flush->chunks + first, end - first);
	}
}

static void write_losses(struct flush *flush)
{
	struct bpfprof_result *result = flush->request->result;
	const struct trace_argument counts[] = {
		{ .name = "dropped", .number = (int64_t)result->dropped },
		{ .name = "overflowed", .number = (int64_t)result->overflowed },
	};

	if (!result->dropped && !result->overflowed)
		return;
	trace_add(&flush->writer, &(struct trace_event){ .type = TRACE_PROCESS_INSTANT,
							 .pid = flush->event.pid,
							 .tid = flush->event.pid,
							 .time_ns = flush->request->end_ns,
							 .name = "events lost",
							 .category = "bpfprof",
							 .arguments = counts,
							 .argument_count = ARRAY_LENGTH(counts) });
}

void flush_trace(struct flush_request *request)
{
	const struct tracer *tracer = request->tracer;
	uint64_t cursor = tracer->ring.header->cursor;
	size_t chunks_touched = MIN(cursor, tracer->ring.chunk_count);
	struct flush *flush = calloc(1, sizeof(*flush) + chunks_touched * sizeof(void *));
	char label[TRACE_LABEL_BYTES];

	request->result->dropped = tracer->ring.header->dropped;
	request->result->overflowed = tracer->ring.header->too_deep;
	if (!flush) {
		request->error = -ENOMEM;
		return;
	}
	flush->request = request;
	flush->ring = &tracer->ring;
	flush->names.tracer = tracer;
	flush->names.may_demangle = request->may_demangle;
	flush->ns_per_tick = tracer->uses_ticks ? 1 / ticks_per_ns(tracer->started) : 1;
	flush->event.pid = getpid();
	flush->stream = (struct stream){ .bytes = flush->buffer,
					 .capacity = sizeof(flush->buffer),
					 .drain = write_bytes,
					 .context = request };
	trace_open(&flush->writer,
		   output_is_json(request->output) ? &trace_format_chrome : &trace_format_perfetto,
		   &flush->stream);
	trace_label_make(label, getpid());
	trace_name_process(&flush->writer, flush->event.pid, host_program_name(), label);
	write_threads(flush, chunks_touched);
	write_losses(flush);
	request->error = trace_close(&flush->writer);
	function_names_free(&flush->names);
	free(flush);
}
