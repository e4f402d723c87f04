#include "analysis/breakdown.h"

static void add_weight(void *row, const struct cost *cost)
{
	((struct breakdown_row *)row)->weight += cost->weight;
}

static void add_sample(void *row, const struct cost *cost)
{
	((struct breakdown_row *)row)->samples += cost->sample != NULL;
}

static void add_time(void *row, const struct cost *cost)
{
	enum interval_kind state = cost->span ? cost->span->state : INTERVAL_RUNNING;

	((struct breakdown_row *)row)->ns[state] += cost->ns;
}

int breakdown_compare(const void *left_pointer, const void *right_pointer)
{
	const struct breakdown_row *left = left_pointer;
	const struct breakdown_row *right = right_pointer;

	if (left->weight != right->weight)
		return COMPARE(right->weight, left->weight);
	if (left->ns[INTERVAL_RUNNING] != right->ns[INTERVAL_RUNNING])
		return COMPARE(right->ns[INTERVAL_RUNNING], left->ns[INTERVAL_RUNNING]);
	return COMPARE(left->number, right->number);
}

static struct breakdown_row row_of_thread(const struct selection *selection, uint32_t number)
{
	const struct timeline_thread *thread = &selection->timeline->threads.items[number];
	struct selection elapsed = selection_of_elapsed_time(selection);
	struct selection samples = selection_of_samples(selection);
	struct breakdown_row row = { .number = number, .threads = 1 };

	if (!selection->is_narrowed && !selection_view(selection)->follows_path &&
	    thread->spans.count) {
		row.samples = thread->sample_count;
		memcpy(row.ns, thread->ns, sizeof(row.ns));
	} else {
		selection_visit_thread(&samples, number, add_sample, &row);
		selection_visit_thread(&elapsed, number, add_time, &row);
	}
	selection_visit_thread(selection, number, add_weight, &row);
	return row;
}

struct breakdown breakdown_by_thread(const struct selection *selection)
{
	struct breakdown rows = { 0 };

	selection_for_each_thread(thread, selection)
		vector_push(&rows, row_of_thread(selection, thread));
	vector_sort(&rows, breakdown_compare);
	return rows;
}

struct breakdown breakdown_by_process(const struct timeline *timeline,
				      const struct breakdown *threads)
{
	AUTO_FREE uint32_t *numbers = must_calloc(timeline->processes.count, sizeof(*numbers));
	struct breakdown rows = { 0 };

	vector_for_each(thread, threads) {
		uint32_t process = timeline->threads.items[thread->number].process;
		struct breakdown_row *row;

		if (!numbers[process]) {
			vector_push(&rows, (struct breakdown_row){ .number = process });
			numbers[process] = rows.count;
		}
		row = &rows.items[numbers[process] - 1];
		row->threads++;
		row->weight += thread->weight;
		row->samples += thread->samples;
		for (int state = 0; state < INTERVAL_KIND_COUNT; state++)
			row->ns[state] += thread->ns[state];
	}
	vector_sort(&rows, breakdown_compare);
	return rows;
}

struct latency_counter {
	struct distribution all;
	/* Of the thread's name. */
	struct distribution *own;
};

static void add_latency(void *context, const struct cost *cost)
{
	struct latency_counter *counter = context;

	if (!cost->span || cost->span->state != INTERVAL_RUNNABLE)
		return;
	distribution_add(&counter->all, cost->ns);
	distribution_add(counter->own, cost->ns);
}

static int compare_latencies(const void *left_pointer, const void *right_pointer)
{
	const struct latency_row *left = left_pointer;
	const struct latency_row *right = right_pointer;

	if (!left->thread_name || !right->thread_name)
		return left->thread_name ? 1 : -1;
	if (left->ns.sum != right->ns.sum)
		return COMPARE(right->ns.sum, left->ns.sum);
	return strcmp(left->thread_name, right->thread_name);
}

struct latencies scheduling_latencies(const struct selection *selection)
{
	const struct timeline *timeline = selection->timeline;
	struct selection waits = selection_in_view(
		selection, selection_view(selection)->follows_path ? VIEW_CRITICAL : VIEW_WAIT);
	struct hash_map by_name = { 0 };
	struct latency_counter counter = { .all.store = timeline->store };
	struct latencies rows = { 0 };

	selection_for_each_thread(thread, &waits) {
		uintptr_t name = (uintptr_t)timeline->threads.items[thread].name;

		counter.own = hash_map_get_pointer(&by_name, name);
		if (!counter.own) {
			counter.own = must_calloc(1, sizeof(*counter.own));
			counter.own->store = timeline->store;
			hash_map_set_pointer(&by_name, name, counter.own);
		}
		selection_visit_thread(&waits, thread, add_latency, &counter);
	}
	hash_map_for_each(entry, &by_name) {
		struct distribution *own = entry->pointer;

		if (own->values.count)
			vector_push(&rows, (struct latency_row){ (const char *)entry->key,
								 distribution_percentiles(own) });
		distribution_free(own);
	}
	if (counter.all.values.count)
		vector_push(&rows,
			    (struct latency_row){ NULL, distribution_percentiles(&counter.all) });
	vector_sort(&rows, compare_latencies);
	distribution_free(&counter.all);
	hash_map_free_with_pointers(&by_name);
	return rows;
}
