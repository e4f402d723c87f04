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
	((struct breakdown_row *)row)->ns[cost->span ? cost->span->state : INTERVAL_RUNNING] +=
		cost->ns;
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
	const struct breakdown_row *left = left_pointer;
	const struct breakdown_row *right = right_pointer;

	if (left->weight != right->weight)
		return COMPARE(right->weight, left->weight);
	if (left->ns[INTERVAL_RUNNING] != right->ns[INTERVAL_RUNNING])
		return COMPARE(right->ns[INTERVAL_RUNNING], left->ns[INTERVAL_RUNNING]);
	return COMPARE(left->number, right->number);
}

static struct breakdown break_down(const struct selection *selection, bool by_process)
{
	const struct timeline *timeline = selection->timeline;
	struct selection elapsed = selection_of_elapsed_time(selection);
	struct selection samples = selection_of_samples(selection);
	size_t count = by_process ? timeline->processes.count : timeline->threads.count;
	struct breakdown rows = { 0 };

	vector_extend_to(&rows, count);
	for (uint32_t thread = 1; thread < timeline->threads.count; thread++) {
		uint32_t number = by_process ? timeline->threads.items[thread].process : thread;
		struct breakdown_row *row = &rows.items[number];

		if (!selection_has_thread(selection, thread))
			continue;
		row->number = number;
		row->threads++;
		selection_visit_thread(selection, thread, add_weight, row);
		selection_visit_thread(&samples, thread, add_sample, row);
		selection_visit_thread(&elapsed, thread, add_time, row);
	}
	rows.count = 0;
	for (size_t number = 0; number < count; number++) {
		if (rows.items[number].threads)
			rows.items[rows.count++] = rows.items[number];
	}
	vector_sort(&rows, compare_rows);
	return rows;
}

struct breakdown breakdown_by_thread(const struct selection *selection)
{
	return break_down(selection, false);
}

struct breakdown breakdown_by_process(const struct selection *selection)
{
	return break_down(selection, true);
}

static void add_latency(void *distribution, const struct cost *cost)
{
	if (cost->span && cost->span->state == INTERVAL_RUNNABLE)
		vector_push((struct distribution *)distribution, cost->ns);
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
		selection, selection->view == VIEW_CRITICAL ? VIEW_CRITICAL : VIEW_WAIT);
	struct hash_map by_name = { 0 };
	struct distribution all = { 0 };
	struct latencies rows = { 0 };

	for (uint32_t thread = 1; thread < timeline->threads.count; thread++) {
		uintptr_t name = (uintptr_t)timeline->threads.items[thread].name;

		if (!hash_map_get(&by_name, name))
			hash_map_set_pointer(&by_name, name,
					     must_calloc(1, sizeof(struct distribution)));
		selection_visit_thread(&waits, thread, add_latency,
				       hash_map_get_pointer(&by_name, name));
	}
	hash_map_for_each(entry, &by_name) {
		struct distribution *own = entry->pointer;

		if (own->count)
			vector_push(&rows, (struct latency_row){ (const char *)entry->key,
								 distribution_percentiles(own) });
		vector_for_each(ns, own)
			vector_push(&all, *ns);
		vector_free(own);
	}
	if (all.count)
		vector_push(&rows, (struct latency_row){ NULL, distribution_percentiles(&all) });
	vector_sort(&rows, compare_latencies);
	vector_free(&all);
	hash_map_free_with_pointers(&by_name);
	return rows;
}
