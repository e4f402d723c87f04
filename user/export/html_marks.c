/* The page's instants, frame marks, counters and flows, thread after thread. user/viewer/marks.js
 * reads them. */
#include "base/text.h"
#include "export/html.h"
#include "export/tracks.h"

/* What many marks have in common. It has no padding, so that it can be a key. */
struct mark_sort {
	uint64_t type;
	const char *name;
	const char *category;
};

struct mark_writer {
	struct interner sorts;
	/* Gives flows numbers that JavaScript can hold. */
	struct hash_map flows;
	struct html_column gaps;
	struct html_column sort_numbers;
	struct html_column flow_numbers;
	/* The two halves of each double, the high one first. */
	struct html_column values;
};

static void add_mark(struct mark_writer *writer, const struct timeline_thread *thread,
		     const struct mark *mark)
{
	struct mark_sort sort = { mark->type, mark->name, mark->category };

	html_column_add(&writer->sort_numbers,
			interner_add(&writer->sorts, &sort, sizeof(sort)) - 1);
	if (mark->type == EVENT_COUNTER) {
		uint64_t bits;

		memcpy(&bits, &mark->value, sizeof(bits));
		html_column_add(&writer->values, bits >> 32);
		html_column_add(&writer->values, (uint32_t)bits);
	} else if (mark->type == EVENT_FLOW_BEGIN || mark->type == EVENT_FLOW_END) {
		uint64_t flow = flow_id_in_file(thread, mark);

		html_column_add(&writer->flow_numbers, hash_map_number(&writer->flows, flow));
	}
}

static void add_thread(struct mark_writer *writer, struct html_export *export, uint32_t number)
{
	const struct timeline_thread *thread = &export->selection->timeline->threads.items[number];
	uint64_t last_ticks = 0;

	thread_for_each_mark(mark, thread) {
		uint64_t ticks = html_ticks(export, mark->time);

		if (!selection_has_time(export->selection, mark->time))
			continue;
		html_column_add(&writer->gaps, ticks - last_ticks);
		add_mark(writer, thread, mark);
		export->threads[number].marks++;
		last_ticks = ticks;
	}
}

static void write_sorts(const struct interner *sorts, struct html_page *page)
{
	struct json *json = html_page_open_object(page);

	json_open_array(json, "sorts");
	vector_for_each(key, &sorts->strings) {
		const struct mark_sort *sort = (const void *)key->bytes;

		json_open_object(json, NULL);
		json_string(json, "type", event_type_names[sort->type]);
		html_write_text(json, "name", text_or_unnamed(sort->name));
		html_write_text(json, "category", sort->category);
		json_close_object(json);
	}
	json_close_array(json);
	html_page_close_object(page, "marks");
}

void html_write_marks(struct html_export *export)
{
	struct mark_writer writer = { 0 };

	for (uint32_t number = 1; number < export->selection->timeline->threads.count; number++) {
		if (export->threads[number].shown)
			add_thread(&writer, export, number);
	}
	write_sorts(&writer.sorts, export->page);
	html_page_add_column(export->page, "mark gaps", &writer.gaps);
	html_page_add_column(export->page, "mark sorts", &writer.sort_numbers);
	html_page_add_column(export->page, "flows", &writer.flow_numbers);
	html_page_add_column(export->page, "counter values", &writer.values);
	interner_free(&writer.sorts);
	hash_map_free(&writer.flows);
}
