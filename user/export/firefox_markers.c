/* Each marker has a type, whose schema tells the profiler how to show the marker's data. */
#include <inttypes.h>

#include "export/firefox.h"

enum marker_type {
	MARKER_WAIT,
	MARKER_ZONE,
	MARKER_COUNTER,
	MARKER_FLOW_BEGIN,
	MARKER_FLOW_END,
	MARKER_LOSS,
	MARKER_TYPE_COUNT,
	/* It has no data. */
	MARKER_PLAIN,
};

enum marker_phase {
	PHASE_INSTANT = 0,
	PHASE_INTERVAL = 1,
};

/* Each has one field, and a wait its resource too. */
static const struct marker_schema {
	const char *name;
	const char *field;
	const char *label;
	const char *format;
} schemas[MARKER_TYPE_COUNT] = {
	[MARKER_WAIT] = { "Wait", "by", "Woken by", "unique-string" },
	[MARKER_ZONE] = { "Zone", "in", "Category", "unique-string" },
	[MARKER_COUNTER] = { "Counter", "value", "Value", "decimal" },
	[MARKER_FLOW_BEGIN] = { "FlowBegin", "flow", "Flow", "flow-id" },
	[MARKER_FLOW_END] = { "FlowEnd", "flow", "Flow", "terminating-flow-id" },
	[MARKER_LOSS] = { "Loss", "count", "Events", "integer" },
};

struct marker {
	struct stretch time;
	const char *name;
	enum marker_type type;
	enum firefox_category category;
	union {
		/* Its index among the thread's. */
		size_t span;
		const char *zone_category;
		double value;
		uint64_t flow;
		uint64_t lost;
	};
};

struct marker_list {
	struct marker *items;
	size_t count;
	size_t capacity;
};

static void write_schema(struct json *json, enum marker_type type)
{
	static const char *const displays[] = { "marker-chart", "marker-table",
						"timeline-overview" };
	const struct marker_schema *schema = &schemas[type];
	bool is_in_overview = type == MARKER_WAIT || type == MARKER_LOSS;

	json_open_object(json, NULL);
	json_string(json, "name", schema->name);
	FIREFOX_COLUMN(json, "display", ARRAY_LENGTH(displays) - !is_in_overview,
		       json_string(json, NULL, displays[row]));
	json_open_array(json, "fields");
	json_open_object(json, NULL);
	json_string(json, "key", schema->field);
	json_string(json, "label", schema->label);
	json_string(json, "format", schema->format);
	json_close_object(json);
	if (type == MARKER_WAIT) {
		json_open_object(json, NULL);
		json_string(json, "key", "on");
		json_string(json, "label", "Waited on");
		json_string(json, "format", schema->format);
		json_close_object(json);
	}
	json_close_array(json);
	if (type == MARKER_COUNTER) {
		json_open_array(json, "graphs");
		json_open_object(json, NULL);
		json_string(json, "key", schema->field);
		json_string(json, "type", "line-filled");
		json_close_object(json);
		json_close_array(json);
	}
	json_close_object(json);
}

void firefox_write_marker_schemas(struct json *json)
{
	FIREFOX_COLUMN(json, "markerSchema", MARKER_TYPE_COUNT, write_schema(json, row));
}

static void add_waits(struct marker_list *markers, const struct selection *selection,
		      const struct timeline_thread *thread)
{
	static const enum firefox_category categories[INTERVAL_KIND_COUNT] = {
		[INTERVAL_RUNNABLE] = CATEGORY_RUNNABLE,
		[INTERVAL_WAITING] = CATEGORY_WAITING,
		[INTERVAL_UNKNOWN] = CATEGORY_LOSS,
	};
	size_t index = thread_span_after(thread, selection->from);

	selection_for_each_span(span, selection, thread) {
		struct marker marker = {
			.time = stretch_within(selection, span->start, span->end),
			.name = span_name(span),
			.type = span->state == INTERVAL_WAITING ? MARKER_WAIT : MARKER_PLAIN,
			.category = categories[span->state],
			.span = index++,
		};

		if (span->state != INTERVAL_RUNNING)
			vector_push(markers, marker);
	}
}

static struct marker marker_of_mark(const struct timeline_thread *thread, const struct mark *mark)
{
	struct marker marker = {
		.time = { mark->time, mark->time },
		.name = mark->name,
		.category = CATEGORY_ZONE,
	};

	switch (mark->type) {
	case EVENT_COUNTER:
		marker.type = MARKER_COUNTER;
		marker.value = mark->value;
		break;
	case EVENT_FLOW_BEGIN:
	case EVENT_FLOW_END:
		marker.type = mark->type == EVENT_FLOW_END ? MARKER_FLOW_END : MARKER_FLOW_BEGIN;
		marker.flow = flow_id_in_file(thread, mark);
		break;
	default:
		marker.type = MARKER_ZONE;
		marker.zone_category = mark->category;
	}
	return marker;
}

static void add_zones_and_marks(struct marker_list *markers, const struct selection *selection,
				const struct timeline_thread *thread)
{
	thread_for_each_zone(zone, thread) {
		struct marker marker = { stretch_within(selection, zone->start, zone->end),
					 zone->name, MARKER_ZONE, CATEGORY_ZONE,
					 .zone_category = zone->category };

		if (selection_has_zone(selection, zone))
			vector_push(markers, marker);
	}
	thread_for_each_mark(mark, thread) {
		if (selection_has_time(selection, mark->time))
			vector_push(markers, marker_of_mark(thread, mark));
	}
}

static void add_path(struct marker_list *markers, const struct selection *selection,
		     uint32_t thread)
{
	const struct chunk_list *steps = &selection->path.steps_by_thread[thread];

	for (size_t index = 0; index < steps->count; index++) {
		struct path_step step = path_step(steps, index);

		vector_push(markers, (struct marker){ { step.start, step.end },
						      "critical path",
						      MARKER_PLAIN,
						      .category = CATEGORY_PATH });
	}
}

static void add_losses(struct marker_list *markers, const struct selection *selection)
{
	vector_for_each(loss, &selection->timeline->losses) {
		struct marker marker = { stretch_within(selection, loss->start, loss->end),
					 "events lost", MARKER_LOSS, CATEGORY_LOSS,
					 .lost = loss->count };

		if (marker.time.start <= marker.time.end)
			vector_push(markers, marker);
	}
}

static void write_wait(struct firefox *firefox, struct span span)
{
	const char *waker = span_waker_name(firefox->selection->timeline, &span);
	const char *resource = span_resource_name(firefox->selection->timeline, &span);
	struct json *json = &firefox->json;

	if (waker)
		json_unsigned(json, schemas[MARKER_WAIT].field, firefox_string(firefox, waker));
	if (resource)
		json_unsigned(json, "on", firefox_string(firefox, resource));
	json_open_object(json, "cause");
	json_unsigned(json, "stack", stack_table_add_stack(&firefox->stacks, span.stack) - 1);
	json_close_object(json);
}

static void write_data(struct firefox *firefox, const struct timeline_thread *thread,
		       const struct marker *marker)
{
	struct json *json = &firefox->json;
	const char *field;
	char flow[24];

	if (marker->type == MARKER_PLAIN) {
		json_null(json, NULL);
		return;
	}
	field = schemas[marker->type].field;
	json_open_object(json, NULL);
	json_string(json, "type", schemas[marker->type].name);
	switch (marker->type) {
	case MARKER_WAIT:
		write_wait(firefox, thread_span(thread, marker->span));
		break;
	case MARKER_ZONE:
		json_unsigned(json, field, firefox_string(firefox, marker->zone_category));
		break;
	case MARKER_COUNTER:
		json_double(json, field, marker->value);
		break;
	case MARKER_LOSS:
		json_unsigned(json, field, marker->lost);
		break;
	default:
		snprintf(flow, sizeof(flow), "%" PRIx64, marker->flow);
		json_unsigned(json, field, interner_add_text(&firefox->strings, flow) - 1);
	}
	json_close_object(json);
}

static enum marker_phase phase_of(const struct marker *marker)
{
	return marker->time.start == marker->time.end ? PHASE_INSTANT : PHASE_INTERVAL;
}

static void write_table(struct firefox *firefox, const struct timeline_thread *thread,
			const struct marker *markers, size_t count)
{
	struct json *json = &firefox->json;

	json_open_object(json, "markers");
	json_unsigned(json, "length", count);
	FIREFOX_COLUMN(json, "name", count,
		       json_unsigned(json, NULL, firefox_string(firefox, markers[row].name)));
	FIREFOX_COLUMN(json, "startTime", count,
		       json_decimal(json, NULL, markers[row].time.start, MS_DECIMALS));
	FIREFOX_COLUMN(json, "endTime", count,
		       json_decimal(json, NULL, markers[row].time.end, MS_DECIMALS));
	FIREFOX_COLUMN(json, "phase", count, json_unsigned(json, NULL, phase_of(&markers[row])));
	FIREFOX_COLUMN(json, "category", count, json_unsigned(json, NULL, markers[row].category));
	FIREFOX_COLUMN(json, "data", count, write_data(firefox, thread, &markers[row]));
	json_close_object(json);
}

void firefox_write_markers(struct firefox *firefox, uint32_t number, bool with_losses)
{
	const struct selection *selection = firefox->selection;
	const struct timeline_thread *thread = &selection->timeline->threads.items[number];
	struct marker_list markers = { 0 };

	add_waits(&markers, selection, thread);
	add_zones_and_marks(&markers, selection, thread);
	if (selection_view(selection)->follows_path)
		add_path(&markers, selection, number);
	if (with_losses)
		add_losses(&markers, selection);
	write_table(firefox, thread, markers.items, markers.count);
	vector_free(&markers);
}
