#include "analysis/summary.h"

#include "base/clock.h"
#include "base/text.h"

#define RETIREMENT_DELAY_NS (2 * NS_PER_SECOND)

enum {
	/* A thread that runs for less than this part of its life is idle. */
	IDLE_RATIO = 50,
	/* Any thread may wake, or be woken, this many times just by starting and ending. */
	WAKES_OF_ANY_LIFE = 2,
	LEAST_POOL_THREADS = 4,
};

struct live_thread {
	struct thread_group own;
	char name[THREAD_NAME_BYTES];
	bool is_main;
	uint64_t wakes;
	uint64_t times_woken;
	/* Nanoseconds by site and kind, for waits that a thread of the target ended, and the rest.
	 */
	struct hash_map waits_for_target;
	struct hash_map waits_for_outside;
	uint64_t last_seen;
	bool exited;
};

static struct live_thread *live_thread(struct summary *summary, uint32_t id)
{
	struct live_thread *thread = hash_map_get_pointer(&summary->live_threads, id);

	if (!thread) {
		thread = must_calloc(1, sizeof(*thread));
		hash_map_set_pointer(&summary->live_threads, id, thread);
	}
	return thread;
}

static void add_sample(struct summary *summary, struct live_thread *thread, uint32_t stack)
{
	uint32_t site = sites_add(&summary->sites, stack);

	tally_add(&summary->cpu_sites, &site, sizeof(site), 1);
	thread->own.samples++;
	summary->samples++;
}

/* Returns whether a thread of the target did it. The waker's label is its site. */
static bool add_waker(struct summary *summary, const struct wait_site *wait,
		      const struct waker *waker, uint64_t ns)
{
	struct wait_waker key = { .wait = *wait, .source = waker->source };
	struct live_thread *thread = hash_map_get_pointer(&summary->live_threads, waker->thread_id);

	if (waker->source == WAKE_THREAD || waker->source == WAKE_THREAD_SOFTIRQ) {
		key.thread_name =
			interner_add_text(&summary->sites.names, text_or_unnamed(waker->name));
		key.outside = waker->outside;
		key.site = waker->outside ? 0 : (uint32_t)waker->label;
	}
	tally_add(&summary->wakers, &key, sizeof(key), ns);
	if (thread)
		thread->wakes++;
	return waker->thread_id && !waker->outside;
}

static void add_time(struct summary *summary, struct live_thread *thread, enum interval_kind state,
		     uint64_t ns, struct wait_site wait, const struct waker *waker)
{
	bool by_target;

	thread->own.time_ns[state] += ns;
	if (state != INTERVAL_WAITING && state != INTERVAL_RUNNABLE)
		return;
	if (state == INTERVAL_RUNNABLE)
		wait.site = 0;
	tally_add(&summary->wait_times, &wait, sizeof(wait), ns);
	if (state == INTERVAL_RUNNABLE)
		return;
	by_target = waker->known && add_waker(summary, &wait, waker, ns);
	thread->times_woken += by_target;
	hash_map_add(by_target ? &thread->waits_for_target : &thread->waits_for_outside,
		     pair_key(wait.kind, wait.site), ns);
}

static void park_waits(struct summary *summary, const struct hash_map *waits, bool has_work)
{
	hash_map_for_each(entry, waits) {
		struct wait_site wait = { .site = (uint32_t)entry->key, .kind = entry->key >> 32 };
		const char *function = sites_text(
			&summary->sites, sites_get(&summary->sites, wait.site)->functions[0]);
		bool only_in_a_pool = has_work && !site_joins_thread(&summary->sites, wait.site);

		if (!wait_is_contention(wait.kind, function))
			tally_add(only_in_a_pool ? &summary->pooled_times : &summary->parked_times,
				  &wait, sizeof(wait), entry->value);
	}
}

/* An idle thread's wait for the target matters if it is one of a few that work is handed to. Its
 * wait for anything else matters if something depends on it. */
static void find_parked_waits(struct summary *summary, const struct live_thread *thread)
{
	const uint64_t *ns = thread->own.time_ns;

	if (summary->nothing_is_parked || ns[INTERVAL_RUNNING] > ns[INTERVAL_WAITING] / IDLE_RATIO)
		return;
	park_waits(summary, &thread->waits_for_target, thread->times_woken > WAKES_OF_ANY_LIFE);
	if (!thread->is_main && thread->wakes <= WAKES_OF_ANY_LIFE)
		park_waits(summary, &thread->waits_for_outside, false);
}

static void add_to_group(struct summary *summary, const struct live_thread *thread)
{
	uint32_t name = interner_add_text(&summary->sites.names, text_or_unnamed(thread->name));
	struct thread_group *group;

	if (!hash_map_get(&summary->groups_by_name, name)) {
		vector_push(&summary->groups, (struct thread_group){ .name = name });
		hash_map_set(&summary->groups_by_name, name, summary->groups.count);
	}
	group = &summary->groups.items[hash_map_get(&summary->groups_by_name, name) - 1];
	group->threads++;
	group->samples += thread->own.samples;
	for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
		group->time_ns[kind] += thread->own.time_ns[kind];
}

/* A thread is still sampled and switched for a moment after its exit. */
static void retire_threads(struct summary *summary, uint64_t ended_before)
{
	VECTOR(uint64_t) retired = { 0 };

	hash_map_for_each(entry, &summary->live_threads) {
		const struct live_thread *thread = entry->pointer;

		if (ended_before == UINT64_MAX ||
		    (thread->exited && thread->last_seen < ended_before))
			vector_push(&retired, entry->key);
	}
	vector_for_each(id, &retired) {
		AUTO_FREE struct live_thread *thread =
			hash_map_get_pointer(&summary->live_threads, *id);

		add_to_group(summary, thread);
		find_parked_waits(summary, thread);
		hash_map_free(&thread->waits_for_target);
		hash_map_free(&thread->waits_for_outside);
		hash_map_remove(&summary->live_threads, *id);
	}
	vector_free(&retired);
}

/* The kind of wait in the high half, the site in the low. */
static uint64_t label_wait(struct thread_states *states, const struct event *event)
{
	struct summary *summary = CONTAINER_OF(states, struct summary, states);

	return pair_key(wait_classifier_kind(&summary->classifier, event),
			sites_add(&summary->sites, event->stack));
}

static void add_interval(struct thread_states *states, const struct interval *interval)
{
	struct summary *summary = CONTAINER_OF(states, struct summary, states);
	struct live_thread *thread =
		hash_map_get_pointer(&summary->live_threads, interval->thread_id);
	struct wait_site wait = { (uint32_t)interval->label,
				  interval_wait_kind(interval, interval->label >> 32) };

	if (thread)
		add_time(summary, thread, interval->kind, interval->end - interval->start, wait,
			 &interval->waker);
}

static void follow_thread(struct summary *summary, const struct event *event)
{
	struct live_thread *thread = live_thread(summary, event->thread->id);

	memcpy(thread->name, event->thread->name, THREAD_NAME_BYTES);
	thread->is_main = event->thread->tid == event->thread->process->pid;
	thread->last_seen = event->time;
	thread->exited |= event->type == EVENT_END && event->end.reason == END_EXITED;
	if (event->type == EVENT_SAMPLE)
		add_sample(summary, thread, event->stack);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct summary *summary = CONTAINER_OF(sink, struct summary, sink);

	totals_add(&summary->live_totals, event);
	wait_classifier_add(&summary->classifier, event);
	if (event->thread)
		follow_thread(summary, event);
	thread_states_add(&summary->states, event);
	if (event->type == EVENT_FORGET_STACKS) {
		sites_forget_stacks(&summary->sites);
		retire_threads(summary, event->time - LESSER(event->time, RETIREMENT_DELAY_NS));
	}
}

struct summary *summary_new(const struct catalog *catalog)
{
	struct summary *summary = must_calloc(1, sizeof(*summary));

	summary->sink.add = add_event;
	summary->totals = &summary->live_totals;
	summary->live_totals.catalog = catalog;
	summary->sites.catalog = catalog;
	summary->classifier.catalog = catalog;
	summary->states.label = label_wait;
	summary->states.interval_ended = add_interval;
	return summary;
}

struct selection_feed {
	struct summary *summary;
	const struct timeline *timeline;
	struct live_thread *thread;
};

static void feed_sample(void *context, const struct cost *cost)
{
	struct selection_feed *feed = context;

	if (cost->sample)
		add_sample(feed->summary, feed->thread, cost->stack);
}

static void feed_time(void *context, const struct cost *cost)
{
	struct selection_feed *feed = context;
	struct summary *summary = feed->summary;
	const struct span *span = cost->span;
	struct wait_site wait = { .kind = span ? span->wait : WAIT_OTHER };
	struct waker waker = { 0 };

	if (span && span->state == INTERVAL_WAITING) {
		wait.site = sites_add(&summary->sites, span->stack);
		waker.known = span->wake_source != WAKE_UNKNOWN;
		waker.source = span->wake_source;
	}
	if (waker.known && span->waker) {
		waker.thread_id = span->waker;
		waker.outside = feed->timeline->threads.items[span->waker].outside;
		waker.label = sites_add(&summary->sites, span->waker_stack);
		strncpy(waker.name, span_waker_name(feed->timeline, span), THREAD_NAME_BYTES - 1);
	}
	add_time(summary, feed->thread, span ? span->state : INTERVAL_RUNNING, cost->ns, wait,
		 &waker);
}

struct summary *summary_of_selection(const struct selection *selection)
{
	const struct timeline *timeline = selection->timeline;
	struct selection_feed feed = { summary_new(timeline->catalog), timeline, NULL };
	struct selection elapsed = selection_of_elapsed_time(selection);
	struct selection samples = selection_of_samples(selection);

	feed.summary->totals = &timeline->totals;
	feed.summary->nothing_is_parked = selection->view == VIEW_CRITICAL;
	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];

		if (!selection_has_thread(selection, number))
			continue;
		feed.thread = live_thread(feed.summary, number);
		strncpy(feed.thread->name, thread->name, THREAD_NAME_BYTES - 1);
		feed.thread->is_main =
			number == timeline->processes.items[thread->process].main_thread;
	}
	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		feed.thread = hash_map_get_pointer(&feed.summary->live_threads, number);
		if (!feed.thread)
			continue;
		selection_visit_thread(&elapsed, number, feed_time, &feed);
		selection_visit_thread(&samples, number, feed_sample, &feed);
	}
	summary_finish(feed.summary);
	return feed.summary;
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

static int compare_waits(const void *left_pointer, const void *right_pointer)
{
	const struct wait_row *left = left_pointer;
	const struct wait_row *right = right_pointer;

	if (wait_row_is_parked(left) != wait_row_is_parked(right))
		return wait_row_is_parked(left) ? 1 : -1;
	if (!wait_row_is_parked(left) && left->ns - left->parked_ns != right->ns - right->parked_ns)
		return COMPARE(right->ns - right->parked_ns, left->ns - left->parked_ns);
	if (left->ns != right->ns)
		return COMPARE(right->ns, left->ns);
	return memcmp(&left->at, &right->at, sizeof(left->at));
}

/* Rows are in the order of `wait_times` until they are sorted. */
static struct wait_row *row_of_wait(struct summary *summary, const struct wait_site *wait)
{
	return &summary->waits
			.items[interner_add(&summary->wait_times.keys, wait, sizeof(*wait)) - 1];
}

static void rank_waits(struct summary *summary)
{
	vector_for_each(row, &summary->wait_times.rows)
		vector_push(&summary->waits,
			    (struct wait_row){ .at = *(const struct wait_site *)row->key,
					       .ns = row->amount,
					       .count = row->count,
					       .longest_ns = row->greatest });
	vector_for_each(row, &summary->parked_times.rows)
		row_of_wait(summary, row->key)->parked_ns = row->amount;
	vector_for_each(row, &summary->pooled_times.rows) {
		if (row->count >= LEAST_POOL_THREADS)
			row_of_wait(summary, row->key)->parked_ns += row->amount;
	}
	vector_for_each(row, &summary->wakers.rows) {
		const struct wait_waker *waker = row->key;
		struct wait_row *wait = row_of_wait(summary, &waker->wait);

		if (row->amount > wait->waker_ns) {
			wait->waker = waker;
			wait->waker_ns = row->amount;
		}
	}
	vector_sort(&summary->waits, compare_waits);
}

void summary_finish(struct summary *summary)
{
	retire_threads(summary, UINT64_MAX);
	vector_for_each(row, &summary->cpu_sites.rows) {
		const struct site *site = sites_get(&summary->sites, *(const uint32_t *)row->key);
		struct site leaf = { .functions = { site->functions[0] },
				     .in_kernel = site->in_kernel };

		tally_add(&summary->cpu_leaves, &leaf, sizeof(leaf), row->amount);
	}
	if (summary->groups.count)
		qsort_r(summary->groups.items, summary->groups.count, sizeof(struct thread_group),
			compare_groups, &summary->sites.names);
	tally_sort(&summary->cpu_sites);
	tally_sort(&summary->cpu_leaves);
	rank_waits(summary);
}

void summary_free(struct summary *summary)
{
	retire_threads(summary, UINT64_MAX);
	totals_free(&summary->live_totals);
	sites_free(&summary->sites);
	wait_classifier_free(&summary->classifier);
	vector_free(&summary->groups);
	vector_free(&summary->waits);
	tally_free(&summary->cpu_sites);
	tally_free(&summary->cpu_leaves);
	tally_free(&summary->wait_times);
	tally_free(&summary->wakers);
	tally_free(&summary->parked_times);
	tally_free(&summary->pooled_times);
	hash_map_free(&summary->live_threads);
	hash_map_free(&summary->groups_by_name);
	free(summary);
}
