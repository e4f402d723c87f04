#include "analysis/summary.h"

#include "base/text.h"

enum {
	/* A thread that runs for less than this part of its life is idle. */
	IDLE_RATIO = 50,
	/* Any thread may wake, or be woken, this many times just by starting and ending. */
	WAKES_OF_ANY_LIFE = 2,
	MOST_PENDING_WAITS = 16384,
};

/* Its sites are still stacks. */
struct pending_wait {
	struct summary_thread *thread;
	struct wait wait;
};

struct summary *summary_new(const struct catalog *catalog, const struct totals *totals)
{
	struct summary *summary = must_calloc(1, sizeof(*summary));

	summary->totals = totals;
	summary->sites.catalog = catalog;
	return summary;
}

struct summary_thread *summary_thread(struct summary *summary, uint32_t id)
{
	struct summary_thread *thread = hash_map_get_pointer(&summary->threads, id);

	if (!thread) {
		thread = must_calloc(1, sizeof(*thread));
		hash_map_set_pointer(&summary->threads, id, thread);
	}
	return thread;
}

uint32_t summary_name(struct summary *summary, const char *name)
{
	return interner_add_text(&summary->sites.names, text_or_unnamed(name));
}

/* Not a vector: most stacks are only callers, and calloc leaves their pages untouched. */
static void grow_samples(struct summary *summary)
{
	size_t capacity = MAX(summary->sites.catalog->stacks.count, 2 * summary->stack_capacity);
	uint64_t *samples = must_calloc(capacity, sizeof(*samples));

	if (summary->stack_capacity)
		memcpy(samples, summary->samples_by_stack,
		       summary->stack_capacity * sizeof(*samples));
	free(summary->samples_by_stack);
	summary->samples_by_stack = samples;
	summary->stack_capacity = capacity;
}

void summary_add_sample(struct summary *summary, struct summary_thread *thread, uint32_t stack)
{
	if (stack >= summary->stack_capacity)
		grow_samples(summary);
	summary->samples_by_stack[stack]++;
	thread->own.samples++;
}

/* Returns the index of its row of `waits`. */
static uint32_t add_to_tables(struct summary *summary, struct wait *wait,
			      const struct wait_sum *sum)
{
	uint32_t row;

	wait->resource = sites_add_resource(&summary->sites, wait->resource);
	row = wait_table_add(&summary->waits, wait, sum);
	if (wait->resource) {
		wait->at = (struct wait_site){ .site = wait->resource };
		wait->resource = 0;
		wait_table_add(&summary->resources, wait, sum);
	}
	return row;
}

/* Turns the wait's stacks into sites. */
static void count_wait(struct summary *summary, struct summary_thread *thread, struct wait *wait,
		       const struct wait_sum *sum)
{
	struct hash_map *rows = wait_is_ended_by_target(wait) ? &thread->waits_for_target
							      : &thread->waits_for_outside;

	wait->at.site = sites_add(&summary->sites, wait->at.site);
	wait->waker.site = sites_add(&summary->sites, wait->waker.site);
	wait->holder.site = sites_add(&summary->sites, wait->holder.site);
	hash_map_add(wait->is_contention ? &thread->contended_rows : rows,
		     add_to_tables(summary, wait, sum), sum->ns);
}

static void count_pending_waits(struct summary *summary)
{
	for (uint32_t index = 0; index < summary->pending_sums.count; index++) {
		struct pending_wait pending;

		memcpy(&pending, interner_bytes(&summary->pending_keys, index + 1),
		       sizeof(pending));
		count_wait(summary, pending.thread, &pending.wait,
			   &summary->pending_sums.items[index]);
	}
	interner_free(&summary->pending_keys);
	vector_free(&summary->pending_sums);
	sites_forget_stacks(&summary->sites);
}

static void defer_wait(struct summary *summary, struct pending_wait pending, struct wait_sum sum)
{
	uint32_t number = interner_add(&summary->pending_keys, &pending, sizeof(pending));

	if (number > summary->pending_sums.count)
		vector_extend_to(&summary->pending_sums, number);
	wait_sum_add(&summary->pending_sums.items[number - 1], &sum);
	if (number == MOST_PENDING_WAITS)
		count_pending_waits(summary);
}

void summary_add_span(struct summary *summary, struct summary_thread *thread,
		      const struct span *span, uint64_t ns, const struct wait_thread *waker,
		      const struct wait_thread *holder)
{
	struct wait_sum sum = { .ns = ns, .count = 1, .longest_ns = ns };
	struct summary_thread *awaited;
	struct wait wait;

	thread->own.time_ns[span->state] += ns;
	if (span->state != INTERVAL_WAITING && span->state != INTERVAL_RUNNABLE)
		return;
	wait = wait_of_span(span, waker, holder);
	if (span->state == INTERVAL_RUNNABLE) {
		add_to_tables(summary, &wait, &sum);
		return;
	}
	if (wait_is_ended_by_target(&wait)) {
		thread->times_woken++;
		awaited = hash_map_get_pointer(&summary->threads, span->waker);
		if (awaited) {
			awaited->wakes++;
			awaited->awaited_ns += awaited->process == thread->process ? ns : 0;
		}
	}
	if (summary->sites.catalog->sources)
		defer_wait(summary, (struct pending_wait){ thread, wait }, sum);
	else
		count_wait(summary, thread, &wait, &sum);
}

static void count_samples(struct summary *summary, uint32_t stack, uint64_t samples)
{
	uint32_t site = sites_add(&summary->sites, stack);
	const struct catalog *catalog = sites_expand(&summary->sites, &stack);
	const struct module *module;

	vector_extend_to(&summary->samples_by_site, (size_t)site + 1);
	summary->samples_by_site.items[site] += samples;
	summary->samples += samples;
	if (stack_is_empty(stack))
		return;
	module = &catalog->modules.items[stack_leaf(catalog, stack)->module];
	if (module->kind == MODULE_ELF &&
	    strstr(frame_name(catalog, stack_leaf(catalog, stack)), "+0x"))
		tally_add(&summary->unnamed, module->path, strlen(module->path), samples);
}

void summary_name_stacks(struct summary *summary)
{
	for (uint32_t stack = 0; stack < summary->stack_capacity; stack++) {
		if (summary->samples_by_stack[stack])
			count_samples(summary, stack, summary->samples_by_stack[stack]);
	}
	free(summary->samples_by_stack);
	summary->samples_by_stack = NULL;
	summary->stack_capacity = 0;
	count_pending_waits(summary);
}

static void park_waits(struct summary *summary, const struct summary_thread *thread,
		       const struct hash_map *waits, bool has_work)
{
	hash_map_for_each(entry, waits) {
		struct wait_row *row = &summary->waits.items[entry->key];
		const char *function = sites_text(
			&summary->sites, sites_get(&summary->sites, row->at.site)->functions[0]);

		if (hash_map_get(&thread->contended_rows, entry->key))
			continue;
		if (waits == &thread->waits_for_target ||
		    !hash_map_get(&thread->waits_for_target, entry->key))
			row->pooled_threads++;
		if (has_work && !(function && strstr(function, "join")))
			row->pooled_ns += entry->value;
		else
			row->parked_ns += entry->value;
	}
}

/* An idle thread's wait for the target matters if it is one of a few that work is handed to. Its
 * wait for anything else matters if something depends on it. */
static void find_parked_waits(struct summary *summary, const struct summary_thread *thread)
{
	const uint64_t *ns = thread->own.time_ns;

	if (ns[INTERVAL_RUNNING] > ns[INTERVAL_WAITING] / IDLE_RATIO)
		return;
	park_waits(summary, thread, &thread->waits_for_target,
		   thread->times_woken > WAKES_OF_ANY_LIFE);
	if (!thread->is_main && thread->wakes <= WAKES_OF_ANY_LIFE &&
	    thread->awaited_ns <= ns[INTERVAL_WAITING] / 2)
		park_waits(summary, thread, &thread->waits_for_outside, false);
}

static void add_to_group(struct summary *summary, const struct thread_group *own)
{
	uint64_t number = hash_map_number(&summary->groups_by_name, own->name);
	struct thread_group *group;

	if (number > summary->groups.count)
		vector_push(&summary->groups, (struct thread_group){ .name = own->name });
	group = &summary->groups.items[number - 1];
	group->threads++;
	group->samples += own->samples;
	for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
		group->time_ns[kind] += own->time_ns[kind];
}

static void retire(struct summary *summary, struct summary_thread *thread)
{
	add_to_group(summary, &thread->own);
	find_parked_waits(summary, thread);
	hash_map_free(&thread->waits_for_target);
	hash_map_free(&thread->waits_for_outside);
	hash_map_free(&thread->contended_rows);
	free(thread);
}

void summary_retire_thread(struct summary *summary, uint32_t id)
{
	retire(summary, hash_map_get_pointer(&summary->threads, id));
	hash_map_remove(&summary->threads, id);
}

static void retire_all(struct summary *summary)
{
	hash_map_for_each(entry, &summary->threads)
		retire(summary, entry->pointer);
	hash_map_free(&summary->threads);
}

static int compare_groups(const void *left_pointer, const void *right_pointer, void *names)
{
	const struct thread_group *left = left_pointer;
	const struct thread_group *right = right_pointer;

	if (left->time_ns[INTERVAL_RUNNING] != right->time_ns[INTERVAL_RUNNING])
		return COMPARE(right->time_ns[INTERVAL_RUNNING], left->time_ns[INTERVAL_RUNNING]);
	if (left->samples != right->samples)
		return COMPARE(right->samples, left->samples);
	return strcmp(interner_bytes(names, left->name), interner_bytes(names, right->name));
}

static int compare_functions(const void *left_pointer, const void *right_pointer, void *sites)
{
	const struct hot_function *left = left_pointer;
	const struct hot_function *right = right_pointer;

	if (left->samples != right->samples)
		return COMPARE(right->samples, left->samples);
	return sites_compare(sites, left->site, right->site);
}

/* Merges the rows whose sites agree in their first `depth` functions. Each keeps its heaviest. */
static void merge_functions(struct summary *summary, int depth)
{
	VECTOR(uint64_t) sums = { 0 };
	struct interner keys = { 0 };

	vector_for_each(row, &summary->functions) {
		const struct site *site = sites_get(&summary->sites, row->site);
		struct site key = { .in_kernel = site->in_kernel };
		struct hot_function *heaviest;
		uint32_t number;

		memcpy(key.functions, site->functions, depth * sizeof(*key.functions));
		number = interner_add(&keys, &key, sizeof(key));
		heaviest = &summary->functions.items[number - 1];
		if (number > sums.count || compare_functions(row, heaviest, &summary->sites) < 0)
			*heaviest = *row;
		vector_extend_to(&sums, number);
		sums.items[number - 1] += row->samples;
	}
	summary->functions.count = sums.count;
	for (size_t index = 0; index < sums.count; index++)
		summary->functions.items[index].samples = sums.items[index];
	vector_free(&sums);
	interner_free(&keys);
}

static uint64_t part_of(uint64_t ns, const struct wait_row *row)
{
	return row->parked_ns ? (__uint128_t)ns * row->parked_ns / row->sum.ns : 0;
}

static void finish_waits(struct summary *summary)
{
	summary_name_stacks(summary);
	retire_all(summary);
	wait_table_finish(&summary->waits);
}

/* A resource is parked as far as the rows that wait on it are. */
static void finish_resources(struct summary *summary)
{
	struct wait_table *resources = &summary->resources;

	wait_table_finish(resources);
	hash_map_for_each(entry, &summary->waits.resource_ns) {
		uint64_t number = hash_map_get(&resources->rows_by_site, (uint32_t)entry->key);

		resources->items[number - 1].parked_ns +=
			part_of(entry->value, &summary->waits.items[entry->key >> 32]);
	}
	wait_table_rank(resources, NULL);
}

static void rank_rows(struct summary *summary)
{
	finish_resources(summary);
	for (uint32_t site = 0; site < summary->samples_by_site.count; site++) {
		struct hot_function row = { summary->samples_by_site.items[site], site };

		if (row.samples)
			vector_push(&summary->functions, row);
	}
	merge_functions(summary, SITE_DEPTH);
	merge_functions(summary, 1);
	vector_sort_with(&summary->functions, compare_functions, &summary->sites);
	vector_sort_with(&summary->groups, compare_groups, &summary->sites.names);
	tally_sort(&summary->unnamed);
	wait_table_rank(&summary->waits, &summary->sites);
}

void summary_finish(struct summary *summary)
{
	finish_waits(summary);
	rank_rows(summary);
}

void summary_free(struct summary *summary)
{
	retire_all(summary);
	sites_free(&summary->sites);
	vector_free(&summary->groups);
	vector_free(&summary->functions);
	wait_table_free(&summary->waits);
	wait_table_free(&summary->resources);
	tally_free(&summary->unnamed);
	free(summary->samples_by_stack);
	vector_free(&summary->samples_by_site);
	interner_free(&summary->pending_keys);
	vector_free(&summary->pending_sums);
	hash_map_free(&summary->groups_by_name);
	free(summary);
}

struct selection_feed {
	struct summary *summary;
	const struct timeline *timeline;
	struct summary_thread *thread;
};

static void feed_sample(void *context, const struct cost *cost)
{
	struct selection_feed *feed = context;

	if (cost->sample)
		summary_add_sample(feed->summary, feed->thread, cost->stack);
}

static void feed_span(void *context, const struct cost *cost)
{
	static const struct span running = { .state = INTERVAL_RUNNING };
	struct selection_feed *feed = context;
	const struct span *span = cost->span ? cost->span : &running;
	struct sites *sites = &feed->summary->sites;
	struct wait_thread waker = { 0 };
	struct wait_thread holder = { 0 };

	if (span->state == INTERVAL_WAITING && span->waker)
		waker = wait_thread_at(sites, feed->timeline, span->waker, span->end);
	if (span->holder)
		holder = wait_thread_at(sites, feed->timeline, span->holder, span->end);
	summary_add_span(feed->summary, feed->thread, span, cost->ns, &waker, &holder);
}

static void feed_selection(struct summary *summary, const struct selection *selection,
			   bool with_samples)
{
	const struct timeline *timeline = selection->timeline;
	struct selection_feed feed = { .summary = summary, .timeline = timeline };
	struct selection elapsed = selection_of_elapsed_time(selection);
	struct selection samples = selection_of_samples(selection);

	selection_for_each_thread(number, selection) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		const struct timeline_process *process =
			&timeline->processes.items[thread->process];

		feed.thread = summary_thread(summary, number);
		feed.thread->own.name = summary_name(summary, thread->name);
		feed.thread->process = thread->process;
		feed.thread->is_main =
			number == process->main_thread && (thread->creator || !process->parent);
	}
	/* Each thread is known by now, so that its wake-ups of others count for it. */
	selection_for_each_thread(number, selection) {
		feed.thread = summary_thread(summary, number);
		selection_visit_thread(&elapsed, number, feed_span, &feed);
		if (with_samples)
			selection_visit_thread(&samples, number, feed_sample, &feed);
	}
	finish_waits(summary);
}

/* Gives each row the parked share that it has in the whole timeline. */
static void park_as_in_whole(struct summary *summary, const struct timeline *timeline)
{
	struct summary *whole = summary_new(timeline->catalog, &timeline->totals);
	struct selection everything;
	struct error err;

	/* Lent, so that both number their sites alike. */
	whole->sites = summary->sites;
	if (!selection_init(&everything, timeline, &(struct filter){ .view = VIEW_WALL }, &err))
		feed_selection(whole, &everything, false);
	summary->sites = whole->sites;
	whole->sites = (struct sites){ 0 };
	vector_for_each(row, &summary->waits) {
		uint64_t number = hash_map_get(&whole->waits.rows_by_site,
					       pair_key(row->at.kind, row->at.site));

		row->parked_ns = number ? part_of(row->sum.ns, &whole->waits.items[number - 1]) : 0;
	}
	selection_free(&everything);
	summary_free(whole);
}

struct summary *summary_of_selection(const struct selection *selection)
{
	const struct timeline *timeline = selection->timeline;
	struct summary *summary = summary_new(timeline->catalog, &timeline->totals);

	feed_selection(summary, selection, true);
	if (selection_view(selection)->follows_path) {
		vector_for_each(row, &summary->waits)
			row->parked_ns = 0;
	} else if (selection->is_narrowed && summary->waits.count) {
		park_as_in_whole(summary, timeline);
	}
	rank_rows(summary);
	return summary;
}
