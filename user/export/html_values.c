/* The costs of each view that sums valued events, thread after thread. user/viewer/values.js reads
 * them. */
#include "export/html.h"

struct value_writer {
	struct html_export *export;
	uint64_t count;
	uint64_t last_ticks;
	struct html_column gaps;
	struct html_column stacks;
	struct html_column weights;
};

static void add_cost(void *context, const struct cost *cost)
{
	struct value_writer *writer = context;
	uint64_t ticks = html_ticks(writer->export, cost->time);

	html_column_add(&writer->gaps, ticks - writer->last_ticks);
	html_column_add(&writer->stacks, html_stack_of(&writer->export->stacks, cost->stack));
	html_column_add(&writer->weights, cost->weight);
	writer->last_ticks = ticks;
	writer->count++;
}

/* Gives each thread's count of costs. */
static void add_view(struct value_writer *writer, enum view view, struct json *json)
{
	struct selection selection = selection_in_view(writer->export->selection, view);

	json_open_array(json, "counts");
	for (uint32_t thread = 0; thread < selection.timeline->threads.count; thread++) {
		writer->count = writer->last_ticks = 0;
		if (writer->export->threads[thread].shown)
			selection_visit_thread(&selection, thread, add_cost, writer);
		json_unsigned(json, NULL, writer->count);
	}
	json_close_array(json);
}

void html_write_values(struct html_export *export)
{
	struct value_writer writer = { .export = export };
	struct json *json = html_page_open_object(export->page);

	json_open_array(json, "views");
	for (enum view view = 0; view < VIEW_COUNT; view++) {
		if (!views[view].value_kinds ||
		    !view_has_events(&views[view], &export->selection->timeline->totals))
			continue;
		json_open_object(json, NULL);
		json_string(json, "key", views[view].name);
		html_write_unit(json, views[view].unit);
		add_view(&writer, view, json);
		json_close_object(json);
	}
	json_close_array(json);
	html_page_close_object(export->page, "values");
	html_page_add_column(export->page, "value gaps", &writer.gaps);
	html_page_add_column(export->page, "value stacks", &writer.stacks);
	html_page_add_column(export->page, "value weights", &writer.weights);
}
