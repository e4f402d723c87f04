#include "analysis/zone_stats.h"

#include "analysis/tally.h"

struct zone_key {
	const char *name;
	const char *category;
};

struct zone_wait {
	uint32_t row;
	uint32_t kind;
	const char *waker;
};

struct row_progress {
	struct distribution lengths;
	uint32_t times_open;
};

struct open_zone {
	uint32_t row;
	/* It passed the filters. */
	bool counts;
};

struct counter {
	const struct selection *selection;
	struct zone_rows rows;
	struct interner keys;
	VECTOR(struct row_progress) progress;
	struct tally waits;
	/* Those around the one in hand. */
	VECTOR(struct open_zone) open;
};

static uint32_t row_of(struct counter *counter, const struct zone *zone)
{
	struct zone_key key = { zone->name, zone->category };
	uint32_t row = interner_add(&counter->keys, &key, sizeof(key)) - 1;

	if (row == counter->rows.count) {
		vector_push(&counter->rows,
			    (struct zone_row){ .name = zone->name, .category = zone->category });
		vector_push(&counter->progress,
			    (struct row_progress){ .lengths.store =
							   counter->selection->timeline->store });
	}
	return row;
}

static void add_states(struct counter *counter, const struct timeline_thread *thread, uint32_t row,
		       uint64_t from, uint64_t to)
{
	uint64_t *ns = counter->rows.items[row].ns;

	ns[INTERVAL_UNKNOWN] += to - from;
	thread_for_each_span(span, thread, from, to) {
		uint64_t overlap = span_overlap(span, from, to);
		struct zone_wait wait = { row, span->wait,
					  span_waker_name(counter->selection->timeline, span) };

		ns[span->state] += overlap;
		ns[INTERVAL_UNKNOWN] -= overlap;
		if (span->state == INTERVAL_WAITING)
			tally_add(&counter->waits, &wait, sizeof(wait), overlap);
	}
}

static void close_down_to(struct counter *counter, uint32_t depth)
{
	while (counter->open.count > depth) {
		struct open_zone closed = counter->open.items[--counter->open.count];

		counter->progress.items[closed.row].times_open -= closed.counts;
	}
}

static void add_zone(struct counter *counter, const struct timeline_thread *thread,
		     const struct zone *zone)
{
	const struct selection *selection = counter->selection;
	uint64_t from = MAX(zone->start, selection->from);
	uint64_t to = MIN(zone->end, selection->to);
	uint32_t row = row_of(counter, zone);
	bool counts = from <= to && selection_has_stack(selection, zone->stack);

	close_down_to(counter, zone->depth);
	if (from <= to && counter->open.count && vector_last(&counter->open)->counts)
		counter->rows.items[vector_last(&counter->open)->row].self_ns -= to - from;
	vector_push(&counter->open, (struct open_zone){ row, counts });
	if (!counts)
		return;
	distribution_add(&counter->progress.items[row].lengths, to - from);
	counter->rows.items[row].self_ns += to - from;
	if (counter->progress.items[row].times_open++)
		return;
	counter->rows.items[row].total_ns += to - from;
	add_states(counter, thread, row, from, to);
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
	const struct zone_row *left = left_pointer;
	const struct zone_row *right = right_pointer;

	if (!left->lengths.count != !right->lengths.count)
		return left->lengths.count ? -1 : 1;
	if (left->total_ns != right->total_ns)
		return COMPARE(right->total_ns, left->total_ns);
	return strcmp(left->name, right->name);
}

static void finish(struct counter *counter)
{
	vector_for_each(total, &counter->waits.rows) {
		const struct zone_wait *wait = total->key;
		struct zone_row *row = &counter->rows.items[wait->row];

		if (total->amount > row->wait_ns) {
			row->wait = wait->kind;
			row->waker = wait->waker;
			row->wait_ns = total->amount;
		}
	}
	for (size_t row = 0; row < counter->rows.count; row++) {
		counter->rows.items[row].lengths =
			distribution_percentiles(&counter->progress.items[row].lengths);
		distribution_free(&counter->progress.items[row].lengths);
	}
	vector_sort(&counter->rows, compare_rows);
	while (counter->rows.count && !vector_last(&counter->rows)->lengths.count)
		counter->rows.count--;
}

struct zone_rows zone_rows_of(const struct selection *selection)
{
	const struct timeline *timeline = selection->timeline;
	struct counter counter = { .selection = selection };

	selection_for_each_thread(number, selection) {
		const struct timeline_thread *thread = &timeline->threads.items[number];

		thread_for_each_zone(zone, thread)
			add_zone(&counter, thread, zone);
		close_down_to(&counter, 0);
	}
	finish(&counter);
	interner_free(&counter.keys);
	vector_free(&counter.progress);
	vector_free(&counter.open);
	tally_free(&counter.waits);
	return counter.rows;
}
