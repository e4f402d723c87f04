/* speedscope's own format: for each thread a profile of its stacks, then one of its states and one
 * of its zones. The frames that all share come last, when they are known. */
#include "base/version.h"
#include "export/exporter.h"
#include "export/file_stream.h"
#include "export/stack_table.h"
#include "export/tracks.h"
#include "format/json.h"

struct weighted_node {
	uint32_t node;
	uint64_t weight;
};

struct speedscope {
	const struct selection *selection;
	struct json json;
	struct stack_table stacks;
	/* Those of the profile in hand. */
	VECTOR(struct weighted_node) samples;
	size_t profile_count;
	/* The stacks of the thread with the most samples are shown first. */
	size_t first_shown;
	size_t most_samples;
};

static void add_sample(struct speedscope *speedscope, uint32_t node, uint64_t weight)
{
	if (speedscope->samples.count && vector_last(&speedscope->samples)->node == node)
		vector_last(&speedscope->samples)->weight += weight;
	else
		vector_push(&speedscope->samples, (struct weighted_node){ node, weight });
}

static void add_cost(void *context, const struct cost *cost)
{
	struct speedscope *speedscope = context;

	add_sample(speedscope, stack_table_add_cost(&speedscope->stacks, cost), cost_amount(cost));
}

static void open_profile(struct speedscope *speedscope, const char *type, const char *name,
			 const struct unit *unit, struct stretch extent)
{
	struct json *json = &speedscope->json;

	speedscope->profile_count++;
	json_open_object(json, NULL);
	json_string(json, "type", type);
	json_string(json, "name", name);
	json_string(json, "unit", unit->is_time ? "nanoseconds" : "none");
	json_unsigned(json, "startValue", extent.start);
	json_unsigned(json, "endValue", extent.end);
}

/* Empties `samples`. */
static void write_samples(struct speedscope *speedscope, const char *name, const struct unit *unit)
{
	struct json *json = &speedscope->json;
	uint64_t total = 0;

	vector_for_each(sample, &speedscope->samples)
		total += sample->weight;
	open_profile(speedscope, "sampled", name, unit, (struct stretch){ 0, total });
	json_open_array(json, "samples");
	vector_for_each(sample, &speedscope->samples) {
		size_t depth;
		const uint32_t *frames =
			stack_table_path(&speedscope->stacks, sample->node, &depth);

		json_open_array(json, NULL);
		for (size_t index = 0; index < depth; index++)
			json_unsigned(json, NULL, frames[index] - 1);
		json_close_array(json);
	}
	json_close_array(json);
	json_open_array(json, "weights");
	vector_for_each(sample, &speedscope->samples)
		json_unsigned(json, NULL, sample->weight);
	json_close_array(json);
	json_close_object(json);
	speedscope->samples.count = 0;
}

static char *profile_name(const struct timeline_thread *thread, const char *contents)
{
	return must_format("%s (%u): %s", thread->name, thread->tid, contents);
}

static void write_stacks(struct speedscope *speedscope, uint32_t number)
{
	const struct selection *selection = speedscope->selection;
	const struct timeline_thread *thread = &selection->timeline->threads.items[number];
	AUTO_FREE char *name = profile_name(thread, views[selection->view].name);

	selection_visit_thread(selection, number, add_cost, speedscope);
	if (!speedscope->samples.count)
		return;
	if (thread->sample_count >= speedscope->most_samples) {
		speedscope->most_samples = thread->sample_count;
		speedscope->first_shown = speedscope->profile_count;
	}
	write_samples(speedscope, name, view_comparable_unit(selection_view(selection)));
}

/* A state, and on top of it the kind of wait. */
static void write_states(struct speedscope *speedscope, const struct timeline_thread *thread)
{
	AUTO_FREE char *name = profile_name(thread, "states");
	uint32_t nodes[INTERVAL_KIND_COUNT][WAIT_KIND_COUNT] = { 0 };

	selection_for_each_span(span, speedscope->selection, thread) {
		struct stretch shown =
			stretch_within(speedscope->selection, span->start, span->end);
		const char *state = interval_kind_names[span->state];
		uint32_t *node = &nodes[span->state][span->wait];

		if (!*node) {
			*node = stack_table_push_name(&speedscope->stacks, 0, state);
			if (strcmp(span_name(span), state) != 0)
				*node = stack_table_push_name(&speedscope->stacks, *node,
							      span_name(span));
		}
		add_sample(speedscope, *node, shown.end - shown.start);
	}
	if (speedscope->samples.count)
		write_samples(speedscope, name, &unit_ns);
}

static void write_zone_event(struct speedscope *speedscope, const struct zone *zone, bool opens)
{
	struct stretch shown = stretch_within(speedscope->selection, zone->start, zone->end);
	struct json *json = &speedscope->json;

	json_open_object(json, NULL);
	json_string(json, "type", opens ? "O" : "C");
	json_unsigned(json, "frame",
		      stack_table_named_frame(&speedscope->stacks, zone->name, false) - 1);
	json_unsigned(json, "at", opens ? shown.start : shown.end);
	json_close_object(json);
}

static void write_zones(struct speedscope *speedscope, const struct timeline_thread *thread)
{
	const struct selection *selection = speedscope->selection;
	AUTO_FREE char *name = profile_name(thread, "zone timeline");
	VECTOR(struct zone) open = { 0 };

	if (!thread->zones.count)
		return;
	open_profile(speedscope, "evented", name, &unit_ns,
		     (struct stretch){ selection->from, selection->to });
	json_open_array(&speedscope->json, "events");
	thread_for_each_zone(zone, thread) {
		while (open.count && vector_last(&open)->depth >= zone->depth)
			write_zone_event(speedscope, &open.items[--open.count], false);
		if (!selection_has_zone(selection, zone))
			continue;
		write_zone_event(speedscope, zone, true);
		vector_push(&open, *zone);
	}
	while (open.count)
		write_zone_event(speedscope, &open.items[--open.count], false);
	json_close_array(&speedscope->json);
	json_close_object(&speedscope->json);
	vector_free(&open);
}

static void write_profiles(struct speedscope *speedscope, const struct export_options *options)
{
	const struct timeline *timeline = speedscope->selection->timeline;

	json_open_array(&speedscope->json, "profiles");
	export_for_each_thread(thread, speedscope->selection, options, speedscope->json.stream) {
		write_stacks(speedscope, thread);
		write_states(speedscope, &timeline->threads.items[thread]);
		write_zones(speedscope, &timeline->threads.items[thread]);
	}
	/* speedscope opens no file without one. */
	if (!speedscope->profile_count)
		write_samples(speedscope, "empty", &unit_ns);
	json_close_array(&speedscope->json);
	json_unsigned(&speedscope->json, "activeProfileIndex", speedscope->first_shown);
}

static void write_frames(struct json *json, const struct stack_table *stacks)
{
	json_open_object(json, "shared");
	json_open_array(json, "frames");
	for (uint32_t frame = 1; frame < stacks->frames.count; frame++) {
		const struct table_function *function = stack_table_function(stacks, frame);

		json_open_object(json, NULL);
		json_string(json, "name", function->name);
		if (function->file || function->is_kernel)
			json_string(json, "file", function->file ? function->file : "[kernel]");
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

int export_speedscope(const struct selection *selection, const struct export_options *options,
		      FILE *out)
{
	struct stream stream = file_stream_open(out, UNCOMPRESSED);
	struct speedscope speedscope = {
		.selection = selection,
		.json = { .stream = &stream, .spells_out_controls = true },
	};
	struct json *json = &speedscope.json;

	stack_table_init(&speedscope.stacks, selection->timeline, STACKS_BY_NAME,
			 options->with_wakers);
	json_open_object(json, NULL);
	json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_string(json, "exporter", "bpfprof@" BPFPROF_VERSION);
	json_string(json, "name", export_title(selection));
	write_profiles(&speedscope, options);
	write_frames(json, &speedscope.stacks);
	json_close_object(json);
	json_end_line(json);
	vector_free(&speedscope.samples);
	stack_table_free(&speedscope.stacks);
	return file_stream_close(&stream);
}
