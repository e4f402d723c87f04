/* Each thread's time with, and in wait for, the lock that lets an interpreter run one at a time. */
#include "capture/labels.h"
#include "report/report.h"

struct gil_row {
	const struct catalog *catalog;
	uint32_t thread;
	uint64_t holding_ns;
	uint64_t waiting_ns;
};

static void add_sample(void *context, const struct cost *cost)
{
	struct gil_row *row = context;

	catalog_for_each_label(label, row->catalog, cost->sample ? cost->labels : 0) {
		if (!strcmp(label.key, "holds") && !strcmp(label.value, "GIL"))
			row->holding_ns += cost->ns;
	}
}

static void add_wait(void *context, const struct cost *cost)
{
	struct gil_row *row = context;

	if (cost->span && cost->span->state == INTERVAL_WAITING &&
	    !strcmp(catalog_resource(row->catalog, cost->span->resource).kind, KIND_GIL))
		row->waiting_ns += cost->ns;
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
	const struct gil_row *left = left_pointer;
	const struct gil_row *right = right_pointer;

	return COMPARE(right->holding_ns + right->waiting_ns, left->holding_ns + left->waiting_ns)
		       ?: COMPARE(left->thread, right->thread);
}

void write_gil(struct report *report, size_t limit)
{
	const struct timeline *timeline = report->selection->timeline;
	struct selection samples = selection_of_samples(report->selection);
	struct selection elapsed = selection_of_elapsed_time(report->selection);
	struct table *table = &report->table;
	VECTOR(struct gil_row) rows = { 0 };

	selection_for_each_thread(thread, report->selection) {
		struct gil_row row = { timeline->catalog, thread, 0, 0 };

		if (!timeline->catalog->has_interpreted_frames)
			break;
		selection_visit_thread(&samples, thread, add_sample, &row);
		selection_visit_thread(&elapsed, thread, add_wait, &row);
		if (row.holding_ns || row.waiting_ns)
			vector_push(&rows, row);
	}
	vector_sort(&rows, compare_rows);
	table_begin(table, "gil");
	for (size_t index = 0; index < MIN(rows.count, limit); index++) {
		const struct gil_row *row = &rows.items[index];
		const struct timeline_thread *thread = &timeline->threads.items[row->thread];

		table_row(table, STYLE_PLAIN);
		table_duration(table, "HOLDS THE GIL", "holding_ns", row->holding_ns);
		table_duration(table, "WAITS FOR IT", "waiting_ns", row->waiting_ns);
		table_id(table, "TID", "tid", thread->tid);
		table_name(table, "THREAD", "thread", "", thread->name);
	}
	table_end(table, rows.count - MIN(rows.count, limit));
	vector_free(&rows);
}
