#include "analysis/summary.h"

#include "base/clock.h"
#include "base/text.h"

#define RETIREMENT_DELAY_NS (2 * NS_PER_SECOND)

enum {
	/* A thread that runs for less than this part of its life is idle. */
	IDLE_RATIO = 50,
	/* Any thread may wake, or be woken, this many times just by starting and ending. */
	WAKES_OF_ANY_LIFE = 2,
};

struct live_thread {
	struct thread_group own;
	bool is_main;
	/* On the critical path; a live summary does not know. */
	uint64_t path_ns;
	uint64_t wakes;
	uint64_t times_woken;
	/* Nanoseconds by row of `waits`, for waits that the target ended, and the rest. */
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

static uint32_t name_number(struct summary *summary, const char *name)
{
	return interner_add_text(&summary->sites.names, text_or_unnamed(name));
}

static void add_samples(struct summary *summary, uint32_t stack, uint64_t count)
{
	uint32_t site = sites_add(&summary->sites, stack);

	vector_extend_to(&summary->samples_by_site, (size_t)site + 1);
	summary->samples_by_site.items[site] += count;
	summary->samples += count;
}

/* `waker` is NULL if it is unknown; `waker_id` is 0 unless it is a thread. */
static void add_time(struct summary *summary, struct live_thread *thread, enum interval_kind state,
		     uint64_t ns, struct wait_site wait, const struct wait_waker *waker,
		     uint32_t waker_id)
{
	bool by_target = waker && waker_id && !waker->outside;
	struct live_thread *waking;

	thread->own.time_ns[state] += ns;
	if (state == INTERVAL_RUNNABLE)
		wait_table_add(&summary->waits, (struct wait_site){ .kind = wait.kind }, ns, NULL);
	if (state != INTERVAL_WAITING)
		return;
	hash_map_add(by_target ? &thread->waits_for_target : &thread->waits_for_outside,
		     wait_table_add(&summary->waits, wait, ns, waker), ns);
	thread->times_woken += by_target;
	waking = hash_map_get_pointer(&summary->live_threads, waker_id);
	if (waking)
		waking->wakes++;
}

static void park_waits(struct summary *summary, const struct hash_map *waits, bool has_work)
{
	hash_map_for_each(entry, waits) {
		struct wait_row *row = &summary->waits.items[entry->key];
		const char *function = sites_text(
			&summary->sites, sites_get(&summary->sites, row->at.site)->functions[0]);

		if (wait_is_contention(row->at.kind, function))
			continue;
		if (has_work && !(function && strstr(function, "join"))) {
			row->pooled_ns += entry->value;
			row->pooled_threads++;
		} else {
			row->parked_ns += entry->value;
		}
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
	if (!thread->is_main && thread->wakes <= WAKES_OF_ANY_LIFE &&
	    thread->path_ns <= ns[INTERVAL_WAITING] / 2)
		park_waits(summary, &thread->waits_for_outside, false);
}

static void add_to_group(struct summary *summary, const struct live_thread *thread)
{
	uint32_t name = thread->own.name;
	uint64_t number = hash_map_number(&summary->groups_by_name, name);
	struct thread_group *group;

	if (number > summary->groups.count)
		vector_push(&summary->groups, (struct thread_group){ .name = name });
	group = &summary->groups.items[number - 1];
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
	const struct waker *from = &interval->waker;
	struct wait_waker waker = { .source = from->source, .outside = from->outside };

	if (from->thread_id && interval->kind == INTERVAL_WAITING) {
		waker.thread_name = name_number(summary, from->name);
		waker.site = from->outside ? 0 : (uint32_t)from->label;
	}
	if (thread)
		add_time(summary, thread, interval->kind, interval->end - interval->start, wait,
			 from->known ? &waker : NULL, from->thread_id);
}

static void follow_thread(struct summary *summary, const struct event *event)
{
	struct live_thread *thread = live_thread(summary, event->thread->id);

	if (!thread->own.name || event->type == EVENT_RENAME || event->type == EVENT_EXEC ||
	    event->type == EVENT_BEGIN)
		thread->own.name = name_number(summary, event->thread->name);
	thread->is_main = event->thread->tid == event->thread->process->pid;
	thread->last_seen = event->time;
	thread->exited |= event->type == EVENT_END && event->end.reason == END_EXITED;
	if (event->type == EVENT_SAMPLE) {
		thread->own.samples++;
		add_samples(summary, event->stack, 1);
	}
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
		retire_threads(summary, event->time - MIN(event->time, RETIREMENT_DELAY_NS));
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
	/* Going to each sample's site at once would miss the cache twice as often. */
	uint64_t *samples_by_stack;
};

static void feed_sample(void *context, const struct cost *cost)
{
	struct selection_feed *feed = context;

	if (!cost->sample)
		return;
	feed->thread->own.samples++;
	feed->samples_by_stack[cost->stack]++;
}

static struct wait_waker waker_of(struct selection_feed *feed, const struct span *span)
{
	struct wait_waker waker = { .source = span->wake_source };
	const char *name = span->waker ? span_waker_name(feed->timeline, span) : NULL;

	if (!name)
		return waker;
	waker.thread_name = interner_add_lasting_text(&feed->summary->sites.names, name);
	waker.outside = feed->timeline->threads.items[span->waker].outside;
	waker.site = waker.outside ? 0 : sites_add(&feed->summary->sites, span->waker_stack);
	return waker;
}

static void feed_time(void *context, const struct cost *cost)
{
	struct selection_feed *feed = context;
	const struct span *span = cost->span;
	struct wait_site wait = { .kind = span ? span->wait : WAIT_OTHER };
	struct wait_waker waker;

	if (!span || span->state != INTERVAL_WAITING) {
		add_time(feed->summary, feed->thread, span ? span->state : INTERVAL_RUNNING,
			 cost->ns, wait, NULL, 0);
		return;
	}
	wait.site = sites_add(&feed->summary->sites, span->stack);
	waker = waker_of(feed, span);
	add_time(feed->summary, feed->thread, INTERVAL_WAITING, cost->ns, wait,
		 span->wake_source == WAKE_UNKNOWN ? NULL : &waker, span->waker);
}

struct summary *summary_of_selection(const struct selection *selection)
{
	const struct timeline *timeline = selection->timeline;
	size_t stack_count = timeline->catalog->stacks.count;
	AUTO_FREE uint64_t *samples_by_stack = must_calloc(stack_count, sizeof(*samples_by_stack));
	struct selection_feed feed = {
		.summary = summary_new(timeline->catalog),
		.timeline = timeline,
		.samples_by_stack = samples_by_stack,
	};
	struct selection elapsed = selection_of_elapsed_time(selection);
	struct selection samples = selection_of_samples(selection);

	feed.summary->totals = &timeline->totals;
	feed.summary->nothing_is_parked = selection->view == VIEW_CRITICAL;
	selection_for_each_thread(number, selection) {
		const struct timeline_thread *thread = &timeline->threads.items[number];

		feed.thread = live_thread(feed.summary, number);
		feed.thread->path_ns = selection->path.ns_by_thread[number];
		feed.thread->own.name = name_number(feed.summary, thread->name);
		feed.thread->is_main =
			number == timeline->processes.items[thread->process].main_thread;
	}
	/* Each thread is known by now, so that its wake-ups of others count for it. */
	selection_for_each_thread(number, selection) {
		feed.thread = live_thread(feed.summary, number);
		selection_visit_thread(&elapsed, number, feed_time, &feed);
		selection_visit_thread(&samples, number, feed_sample, &feed);
	}
	for (uint32_t stack = 0; stack < stack_count; stack++) {
		if (samples_by_stack[stack])
			add_samples(feed.summary, stack, samples_by_stack[stack]);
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

void summary_finish(struct summary *summary)
{
	retire_threads(summary, UINT64_MAX);
	for (uint32_t number = 0; number < summary->samples_by_site.count; number++) {
		uint64_t samples = summary->samples_by_site.items[number];
		const struct site *site = sites_get(&summary->sites, number);
		struct site leaf = { .functions = { site->functions[0] },
				     .in_kernel = site->in_kernel };

		if (!samples)
			continue;
		tally_add(&summary->cpu_sites, &number, sizeof(number), samples);
		tally_add(&summary->cpu_leaves, &leaf, sizeof(leaf), samples);
	}
	vector_sort_with(&summary->groups, compare_groups, &summary->sites.names);
	tally_sort(&summary->cpu_sites);
	tally_sort(&summary->cpu_leaves);
	wait_table_rank(&summary->waits);
}

void summary_free(struct summary *summary)
{
	retire_threads(summary, UINT64_MAX);
	totals_free(&summary->live_totals);
	sites_free(&summary->sites);
	wait_classifier_free(&summary->classifier);
	vector_free(&summary->groups);
	wait_table_free(&summary->waits);
	vector_free(&summary->samples_by_site);
	tally_free(&summary->cpu_sites);
	tally_free(&summary->cpu_leaves);
	hash_map_free(&summary->live_threads);
	hash_map_free(&summary->groups_by_name);
	free(summary);
}
