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

/* A counter's last value before the selection. */
struct standing_value {
	uint32_t process;
	uint32_t sort;
	uint64_t time;
	double value;
};

struct mark_writer {
	VECTOR(struct standing_value) standing;
	/* From a process and a sort to an index in that, plus 1. */
	struct hash_map standing_numbers;
	struct interner sorts;
	/* Gives flows numbers that JavaScript can hold. */
	struct hash_map flows;
	struct html_column gaps;
	struct html_column sort_numbers;
	struct html_column flow_numbers;
	/* The two halves of each double, the high one first. */
	struct html_column values;
};

static uint32_t sort_of(struct mark_writer *writer, const struct mark *mark)
{
	struct mark_sort sort = { mark->type, mark->name, mark->category };

	return interner_add(&writer->sorts, &sort, sizeof(sort)) - 1;
}

static void find_standing_values(struct mark_writer *writer, const struct timeline_thread *thread,
				 uint64_t from)
{
	chunk_list_for_each_while(struct mark, mark, &thread->marks, 0, mark->time < from) {
		struct standing_value value;
		uint64_t number;

		if (mark->type != EVENT_COUNTER)
			continue;
		value = (struct standing_value){ thread->process, sort_of(writer, mark), mark->time,
						 mark->value };
		number = hash_map_number(&writer->standing_numbers,
					 pair_key(value.process, value.sort));
		vector_extend_to(&writer->standing, number);
		if (value.time >= writer->standing.items[number - 1].time)
			writer->standing.items[number - 1] = value;
	}
}

static void add_mark(struct mark_writer *writer, const struct timeline_thread *thread,
		     const struct mark *mark)
{
	html_column_add(&writer->sort_numbers, sort_of(writer, mark));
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

static void write_sorts(const struct mark_writer *writer, struct html_page *page)
{
	struct json *json = html_page_open_object(page);

	json_open_array(json, "sorts");
	vector_for_each(key, &writer->sorts.strings) {
		const struct mark_sort *sort = (const void *)key->bytes;

		json_open_object(json, NULL);
		json_string(json, "type", event_type_names[sort->type]);
		html_write_text(json, "name", text_or_unnamed(sort->name));
		html_write_text(json, "category", sort->category);
		json_close_object(json);
	}
	json_close_array(json);
	json_open_array(json, "standing");
	vector_for_each(value, &writer->standing) {
		json_open_object(json, NULL);
		json_unsigned(json, "process", value->process);
		json_unsigned(json, "sort", value->sort);
		json_double(json, "value", value->value);
		json_close_object(json);
	}
	json_close_array(json);
	html_page_close_object(page, "marks");
}

void html_write_marks(struct html_export *export)
{
	const struct timeline *timeline = export->selection->timeline;
	AUTO_FREE bool *has_rows = must_calloc(timeline->processes.count, sizeof(*has_rows));
	struct mark_writer writer = { 0 };

	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		if (!export->threads[number].shown)
			continue;
		add_thread(&writer, export, number);
		has_rows[timeline->threads.items[number].process] = true;
	}
	/* A thread that has ended may have set one. */
	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];

		if (export->threads[number].shown ||
		    (has_rows[thread->process] && thread->end < export->selection->from))
			find_standing_values(&writer, thread, export->selection->from);
	}
	write_sorts(&writer, export->page);
	html_page_add_column(export->page, "mark gaps", &writer.gaps);
	html_page_add_column(export->page, "mark sorts", &writer.sort_numbers);
	html_page_add_column(export->page, "flows", &writer.flow_numbers);
	html_page_add_column(export->page, "counter values", &writer.values);
	interner_free(&writer.sorts);
	hash_map_free(&writer.flows);
	vector_free(&writer.standing);
	hash_map_free(&writer.standing_numbers);
}
