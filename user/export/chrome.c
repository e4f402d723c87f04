/* Chrome's trace events. Each thread has its zones and its stacks, the latter as a V8 profile, and
 * a second track for its states, since slices on one track must nest. */
#include "base/clock.h"
#include "export/file_stream.h"
#include "export/trace_events.h"

enum {
	SAMPLES_PER_CHUNK = 8192,
};

struct profile_sample {
	uint32_t node;
	uint64_t delta_us;
};

/* In a V8 profile a sample lasts until the next one, so each gap needs an idle sample. */
struct v8_profile {
	struct trace_export *export;
	uint32_t thread;
	/* By node: its JSON, which many threads' profiles repeat. */
	VECTOR(struct interned) texts;
	struct arena arena;
	uint32_t idle;
	/* By node: the last thread whose profile defined it. Ids are the same in all profiles. */
	VECTOR(uint32_t) defined_for;

	bool has_started;
	/* Where the last sample starts, and where its time is used up. */
	uint64_t last_us;
	uint64_t end_ns;
	/* The next chunk. */
	VECTOR(uint32_t) nodes;
	VECTOR(struct profile_sample) samples;
};

/* Leaves the event, its arguments and their data open. */
static struct json *open_profile_event(struct v8_profile *profile, const char *name)
{
	struct trace_event event = trace_export_event(profile->export, profile->thread);
	struct json *json = &profile->export->writer.json;
	char id[16];

	event.name = name;
	event.category = "disabled-by-default-v8.cpu_profiler";
	event.time_ns = profile->last_us * NS_PER_US;
	snprintf(id, sizeof(id), "0x%x", profile->thread);
	trace_chrome_open_event(json, "P", &event);
	json_string(json, "id", id);
	json_open_object(json, "args");
	json_open_object(json, "data");
	return json;
}

static void close_profile_event(struct json *json)
{
	json_close_object(json);
	json_close_object(json);
	json_close_object(json);
}

static struct interned node_text(struct v8_profile *profile, uint32_t number)
{
	const struct stack_table *stacks = &profile->export->stacks;
	AUTO_BUFFER struct buffer text = { 0 };
	uint8_t bytes[256];
	struct stream stream = stream_into_buffer(&text, bytes, sizeof(bytes));
	struct json json = { .stream = &stream, .spells_out_controls = true };

	json_open_object(&json, NULL);
	json_unsigned(&json, "id", number);
	if (stack_table_caller(stacks, number))
		json_unsigned(&json, "parent", stack_table_caller(stacks, number));
	json_open_object(&json, "callFrame");
	json_string(&json, "functionName",
		    stack_table_function(stacks, stack_table_frame(stacks, number))->name);
	json_close_object(&json);
	json_close_object(&json);
	stream_flush(&stream);
	return (struct interned){ arena_copy(&profile->arena, text.items, text.count), text.count };
}

static void write_node(struct v8_profile *profile, uint32_t node)
{
	struct interned *text = &profile->texts.items[node];

	if (!text->bytes)
		*text = node_text(profile, node);
	json_verbatim(&profile->export->writer.json, NULL, text->bytes, text->length);
}

static void write_chunk(struct v8_profile *profile)
{
	struct json *json = open_profile_event(profile, "ProfileChunk");

	vector_extend_to(&profile->texts, profile->export->stacks.nodes.count);
	json_open_object(json, "cpuProfile");
	json_open_array(json, "nodes");
	vector_for_each(node, &profile->nodes)
		write_node(profile, *node);
	json_close_array(json);
	json_open_array(json, "samples");
	vector_for_each(sample, &profile->samples)
		json_unsigned(json, NULL, sample->node);
	json_close_array(json);
	json_close_object(json);
	json_open_array(json, "timeDeltas");
	vector_for_each(sample, &profile->samples)
		json_unsigned(json, NULL, sample->delta_us);
	json_close_array(json);
	close_profile_event(json);
	profile->nodes.count = 0;
	profile->samples.count = 0;
}

/* Callers first. */
static void define_node(struct v8_profile *profile, uint32_t node)
{
	const struct stack_table *stacks = &profile->export->stacks;
	size_t first = profile->nodes.count;

	vector_extend_to(&profile->defined_for, stacks->nodes.count);
	for (; node && profile->defined_for.items[node] != profile->thread;
	     node = stack_table_caller(stacks, node)) {
		profile->defined_for.items[node] = profile->thread;
		vector_push(&profile->nodes, node);
	}
	if (profile->nodes.count > first)
		vector_reverse_items(profile->nodes.items + first, profile->nodes.count - first,
				     sizeof(*profile->nodes.items));
}

static void add_sample(struct v8_profile *profile, uint32_t node)
{
	uint64_t us = profile->end_ns / NS_PER_US;

	if (profile->samples.count == SAMPLES_PER_CHUNK)
		write_chunk(profile);
	define_node(profile, node);
	vector_push(&profile->samples, (struct profile_sample){ node, us - profile->last_us });
	profile->last_us = us;
}

static void start_profile(struct v8_profile *profile, uint64_t time)
{
	struct json *json;

	profile->has_started = true;
	profile->end_ns = time;
	profile->last_us = time / NS_PER_US;
	json = open_profile_event(profile, "Profile");
	json_unsigned(json, "startTime", profile->last_us);
	close_profile_event(json);
}

static void add_cost(void *context, const struct cost *cost)
{
	struct v8_profile *profile = context;
	/* A sample stands for time around its tick, and may move to close a gap. */
	uint64_t leeway = cost->sample ? cost->ns : 0;

	if (cost->value)
		return;
	if (!profile->has_started)
		start_profile(profile, cost->time - MIN(leeway / 2, cost->time));
	if (cost->time > profile->end_ns + leeway) {
		add_sample(profile, profile->idle);
		profile->end_ns = cost->time - leeway / 2;
	}
	add_sample(profile, stack_table_add_cost(&profile->export->stacks, cost));
	profile->end_ns += cost->ns;
}

static void write_profile(struct v8_profile *profile, uint32_t thread)
{
	profile->thread = thread;
	profile->has_started = false;
	selection_visit_thread(profile->export->selection, thread, add_cost, profile);
	if (!profile->has_started)
		return;
	add_sample(profile, profile->idle);
	write_chunk(profile);
}

static void write_sort_index(struct trace_export *export, struct trace_event event, uint32_t index)
{
	struct json *json = &export->writer.json;

	event.name = "thread_sort_index";
	event.category = "__metadata";
	trace_chrome_open_event(json, "M", &event);
	json_open_object(json, "args");
	json_unsigned(json, "sort_index", index);
	json_close_object(json);
	json_close_object(json);
}

static void write_states(struct trace_export *export, uint32_t number)
{
	const struct timeline_thread *thread = &export->timeline->threads.items[number];
	struct trace_event event = trace_export_event(export, number);
	struct trace_argument arguments[2];
	AUTO_FREE char *track_name = must_format("%s (states)", thread->name);

	if (!thread->spans.count)
		return;
	write_sort_index(export, event, 2 * number + 1);
	event.tid += CAPTURE_PID;
	write_sort_index(export, event, 2 * number);
	trace_name_thread(&export->writer, event.pid, event.tid, track_name);
	event.type = TRACE_SLICE;
	event.arguments = arguments;
	selection_for_each_span(span, export->selection, thread) {
		struct stretch shown = stretch_within(export->selection, span->start, span->end);
		const char *waker = span->state == INTERVAL_WAITING
					    ? span_waker_name(export->timeline, span)
					    : NULL;
		const char *resource = span_resource_name(export->timeline, span);

		event.argument_count = 0;
		if (waker)
			arguments[event.argument_count++] =
				(struct trace_argument){ "waker", .text = waker };
		if (resource)
			arguments[event.argument_count++] =
				(struct trace_argument){ "resource", .text = resource };
		event.name = span_name(span);
		event.category = interval_kind_names[span->state];
		event.time_ns = shown.start;
		event.duration_ns = shown.end - shown.start;
		trace_add(&export->writer, &event);
	}
}

int export_chrome(const struct selection *selection, const struct export_options *options,
		  FILE *out)
{
	struct trace_export *export =
		trace_export_open(selection, options, &trace_format_chrome, STACKS_BY_NAME, out);
	struct v8_profile profile = { .export = export };

	export->stacks.root = stack_table_push_name(&export->stacks, 0, "(root)");
	profile.idle = stack_table_push_name(&export->stacks, export->stacks.root, "(idle)");
	export_for_each_thread(thread, selection, options, &export->stream) {
		write_states(export, thread);
		trace_export_marks(export, thread);
		write_profile(&profile, thread);
	}
	vector_free(&profile.defined_for);
	vector_free(&profile.texts);
	arena_free(&profile.arena);
	vector_free(&profile.nodes);
	vector_free(&profile.samples);
	return trace_export_close(export);
}
