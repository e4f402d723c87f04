/* Samples become Perfetto's own. It has no weighted ones, so each wait is a slice with a stack, on
 * a track beside its thread's. What a packet refers to is interned just before it. */
#include "export/perfetto.h"
#include "format/perfetto_fields.h"

struct stack_writer {
	struct trace_export *export;
	struct protobuf *out;
	/* The table's entries below these numbers are interned, under their own numbers. */
	size_t next_module;
	size_t next_function;
	size_t next_frame;
	/* By node. */
	VECTOR(bool) has_callstack;
	struct hash_map source_path_ids;
	/* The last that was given a track for its waits. */
	uint32_t thread_with_track;
};

static void open_packet(struct protobuf *out)
{
	protobuf_open(out, TRACE_PACKET);
	protobuf_varint(out, PACKET_SEQUENCE_ID, SEQUENCE_OF_SAMPLES);
}

static void open_timed(struct protobuf *out, uint64_t time, uint32_t field)
{
	open_packet(out);
	protobuf_varint(out, PACKET_TIMESTAMP, time);
	protobuf_varint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
	protobuf_open(out, field);
}

/* With the payload inside it. */
static void close_packet(struct protobuf *out)
{
	protobuf_close(out);
	protobuf_close(out);
}

static void open_interned(struct protobuf *out, uint32_t field, uint64_t id)
{
	open_packet(out);
	protobuf_open(out, PACKET_INTERNED_DATA);
	protobuf_open(out, field);
	protobuf_varint(out, INTERNED_ID, id);
}

static void close_interned(struct protobuf *out)
{
	protobuf_close(out);
	close_packet(out);
}

static void intern_text(struct protobuf *out, uint32_t field, uint64_t id, const char *text)
{
	open_interned(out, field, id);
	protobuf_text(out, INTERNED_TEXT, text);
	close_interned(out);
}

/* Perfetto puts a slash before each part of a path. */
static void intern_module(struct stack_writer *writer, uint32_t number)
{
	const struct module *module = writer->export->stacks.modules.items[number];
	struct protobuf *out = writer->out;

	intern_text(out, INTERNED_MAPPING_PATHS, number, module->path + (*module->path == '/'));
	open_interned(out, INTERNED_BUILD_IDS, number);
	protobuf_bytes(out, INTERNED_TEXT, module->id.bytes,
		       module->has_build_id ? module->id.length : 0);
	close_interned(out);
	open_interned(out, INTERNED_MAPPINGS, number);
	protobuf_varint(out, MAPPING_BUILD_ID, number);
	protobuf_varint(out, MAPPING_PATH_ID, number);
	close_interned(out);
}

static uint64_t source_path_id(struct stack_writer *writer, const char *path)
{
	size_t known = writer->source_path_ids.count;
	uint64_t id = hash_map_number(&writer->source_path_ids, (uintptr_t)path);

	if (id > known)
		intern_text(writer->out, INTERNED_SOURCE_PATHS, id, path);
	return id;
}

static void intern_frame(struct stack_writer *writer, uint32_t number)
{
	const struct stack_table *stacks = &writer->export->stacks;
	const struct frame *location = stacks->frames.items[number].location;
	uint64_t source = location && location->file ? source_path_id(writer, location->file) : 0;
	struct protobuf *out = writer->out;

	open_interned(out, INTERNED_FRAMES, number);
	protobuf_varint(out, FRAME_NAME_ID, stacks->frames.items[number].function);
	if (location) {
		protobuf_varint(out, FRAME_MAPPING_ID,
				stack_table_function(stacks, number)->module);
		protobuf_varint(out, FRAME_OFFSET, location->offset);
	}
	if (source) {
		protobuf_varint(out, FRAME_SOURCE_PATH_ID, source);
		protobuf_varint(out, FRAME_LINE, location->line);
	}
	close_interned(out);
}

static uint32_t intern_callstack(struct stack_writer *writer, const struct cost *cost)
{
	struct stack_table *stacks = &writer->export->stacks;
	uint32_t node = stack_table_add_cost(stacks, cost);
	const uint32_t *frames;
	size_t depth;

	vector_extend_to(&writer->has_callstack, stacks->nodes.count);
	if (writer->has_callstack.items[node])
		return node;
	writer->has_callstack.items[node] = true;
	for (; writer->next_module < stacks->modules.count; writer->next_module++)
		intern_module(writer, writer->next_module);
	for (; writer->next_function < stacks->functions.count; writer->next_function++)
		intern_text(writer->out, INTERNED_FUNCTION_NAMES, writer->next_function,
			    stacks->functions.items[writer->next_function].name);
	for (; writer->next_frame < stacks->frames.count; writer->next_frame++)
		intern_frame(writer, writer->next_frame);
	frames = stack_table_path(stacks, node, &depth);
	open_interned(writer->out, INTERNED_CALLSTACKS, node);
	for (size_t index = 0; index < depth; index++)
		protobuf_varint(writer->out, CALLSTACK_FRAME_ID, frames[index]);
	close_interned(writer->out);
	return node;
}

static void write_sample(struct stack_writer *writer, const struct cost *cost)
{
	const struct catalog *catalog = writer->export->timeline->catalog;
	struct trace_event ids = trace_export_event(writer->export, cost->thread);
	uint32_t callstack = intern_callstack(writer, cost);
	bool in_kernel =
		!stack_is_empty(cost->stack) && frame_is_kernel(stack_leaf(catalog, cost->stack));
	struct protobuf *out = writer->out;

	open_timed(out, cost->sample->time, PACKET_PERF_SAMPLE);
	protobuf_varint(out, SAMPLE_CPU, cost->sample->cpu);
	protobuf_varint(out, SAMPLE_PID, ids.pid);
	protobuf_varint(out, SAMPLE_TID, ids.tid);
	protobuf_varint(out, SAMPLE_CALLSTACK_ID, callstack);
	protobuf_varint(out, SAMPLE_MODE, in_kernel ? SAMPLE_MODE_KERNEL : SAMPLE_MODE_USER);
	close_packet(out);
}

static uint64_t wait_track(struct stack_writer *writer, uint32_t thread)
{
	uint32_t tid = writer->export->ids.tids[thread];
	struct protobuf *out = writer->out;

	if (writer->thread_with_track != thread) {
		open_packet(out);
		protobuf_open(out, PACKET_TRACK_DESCRIPTOR);
		protobuf_varint(out, TRACK_UUID, track_uuid(TRACK_OF_WAITS, tid));
		protobuf_text(out, TRACK_NAME, "waits");
		protobuf_varint(out, TRACK_PARENT_UUID, track_uuid(TRACK_OF_THREAD, tid));
		close_packet(out);
	}
	writer->thread_with_track = thread;
	return track_uuid(TRACK_OF_WAITS, tid);
}

static void write_wait(struct stack_writer *writer, const struct cost *cost)
{
	uint32_t callstack = intern_callstack(writer, cost);
	uint64_t track = wait_track(writer, cost->thread);
	const char *resource = span_resource_name(writer->export->timeline, cost->span);
	struct protobuf *out = writer->out;

	open_timed(out, cost->time, PACKET_TRACK_EVENT);
	protobuf_varint(out, TRACK_EVENT_TYPE, TRACK_TYPE_BEGIN);
	protobuf_varint(out, TRACK_EVENT_TRACK_UUID, track);
	protobuf_text(out, TRACK_EVENT_NAME, span_name(cost->span));
	if (resource) {
		protobuf_open(out, TRACK_EVENT_ANNOTATION);
		protobuf_text(out, ANNOTATION_NAME, "resource");
		protobuf_text(out, ANNOTATION_TEXT, resource);
		protobuf_close(out);
	}
	protobuf_varint(out, TRACK_EVENT_CALLSTACK_ID, callstack);
	protobuf_double(out, TRACK_EVENT_CALLSTACK_WEIGHT, (double)cost->ns);
	close_packet(out);
	open_timed(out, cost->time + cost->ns, PACKET_TRACK_EVENT);
	protobuf_varint(out, TRACK_EVENT_TYPE, TRACK_TYPE_END);
	protobuf_varint(out, TRACK_EVENT_TRACK_UUID, track);
	close_packet(out);
}

static void write_cost(void *writer, const struct cost *cost)
{
	if (cost->sample)
		write_sample(writer, cost);
	else if (cost->span)
		write_wait(writer, cost);
}

static void start_sequence(struct protobuf *out, uint64_t period_ns)
{
	open_packet(out);
	protobuf_varint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	protobuf_open(out, PACKET_DEFAULTS);
	protobuf_open(out, DEFAULTS_OF_SAMPLES);
	protobuf_open(out, SAMPLE_DEFAULTS_TIMEBASE);
	protobuf_varint(out, TIMEBASE_PERIOD, period_ns);
	protobuf_varint(out, TIMEBASE_COUNTER, COUNTER_CPU_CLOCK);
	protobuf_close(out);
	protobuf_close(out);
	close_packet(out);
}

void perfetto_write_stacks(struct trace_export *export, const struct export_options *options)
{
	size_t thread_count = export->timeline->threads.count;
	struct stack_writer writer = {
		.export = export,
		.out = &export->writer.protobuf,
		.next_module = 1,
		.next_function = 1,
		.next_frame = 1,
	};

	start_sequence(writer.out, export->timeline->totals.recording.period_ns);
	for (uint32_t thread = 1; thread < thread_count && !export->stream.error; thread++) {
		/* The rest of the export takes about as long again. */
		export_progress(options, thread - 1, 2 * thread_count);
		selection_visit_thread(export->selection, thread, write_cost, &writer);
	}
	vector_free(&writer.has_callstack);
	hash_map_free(&writer.source_path_ids);
}
