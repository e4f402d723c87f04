#include "top/slices.h"

#include <pthread.h>

#include "analysis/live_threads.h"
#include "base/clock.h"
#include "base/text.h"

#define SLICE_NS (500 * NS_PER_MS)

struct top_slicer {
	struct live_sink live;
	struct live_threads live_threads;
	uint64_t period_ns;

	struct top_slice *slice;
	/* Each gives an index in the slice, plus one. The first three go by the catalog's numbers.
	 */
	struct hash_map functions;
	struct hash_map paths;
	struct hash_map activities;
	struct hash_map threads;

	pthread_mutex_t lock;
	struct top_window finished;
};

static void free_slice(struct top_slice *slice)
{
	vector_free(&slice->functions);
	vector_free(&slice->frames);
	vector_free(&slice->activities);
	vector_free(&slice->threads);
	sites_free(&slice->sites);
	free(slice);
}

uint64_t top_window_ns(const struct top_window *window)
{
	return window->slices.count
		       ? (*vector_last(&window->slices))->end - window->slices.items[0]->start
		       : 0;
}

static void add_to_window(struct top_window *window, struct top_slice *slice)
{
	vector_push(&window->slices, slice);
	while (window->slices.count > 1 &&
	       slice->end - window->slices.items[1]->start >= window->length_ns) {
		free_slice(window->slices.items[0]);
		vector_splice(&window->slices, 0, 1, 0);
	}
}

void top_window_free(struct top_window *window)
{
	vector_for_each(slice, &window->slices)
		free_slice(*slice);
	vector_free(&window->slices);
}

static uint32_t function_index(struct top_slicer *slicer, const struct frame *frame)
{
	const struct catalog *catalog = slicer->live_threads.catalog;
	struct top_slice *slice = slicer->slice;

	if (!hash_map_get(&slicer->functions, frame->function)) {
		const char *name = frame_name(catalog, frame);
		const char *path = catalog->modules.items[frame->module].path;
		uint64_t key = hash_bytes(name, strlen(name), hash_bytes(path, strlen(path), 0));

		vector_push(&slice->functions,
			    (struct top_function){ key | 1,
						   interner_keep_text(&slice->sites.names, name),
						   interner_keep_text(&slice->sites.names,
								      text_base_name(path)) });
		hash_map_set(&slicer->functions, frame->function, slice->functions.count);
	}
	return hash_map_get(&slicer->functions, frame->function) - 1;
}

static void set_path(struct top_slicer *slicer, struct top_activity *activity, uint32_t stack)
{
	const struct catalog *catalog = slicer->live_threads.catalog;
	uint64_t path = hash_map_get(&slicer->paths, stack);
	struct top_slice *slice = slicer->slice;

	if (!path && !stack_is_empty(stack)) {
		size_t first = slice->frames.count;

		for (uint32_t at = stack; !stack_is_empty(at); at = stack_caller(catalog, at))
			vector_push(&slice->frames,
				    function_index(slicer, stack_leaf(catalog, at)));
		path = pair_key(first, slice->frames.count - first);
		hash_map_set(&slicer->paths, stack, path);
	}
	activity->first_frame = path >> 32;
	activity->depth = (uint32_t)path;
}

/* A new one is zeroed. */
static struct top_activity *activity_at(struct top_slicer *slicer, uint64_t key)
{
	struct top_slice *slice = slicer->slice;

	if (!hash_map_get(&slicer->activities, key)) {
		vector_push(&slice->activities, (struct top_activity){ 0 });
		hash_map_set(&slicer->activities, key, slice->activities.count);
	}
	return &slice->activities.items[hash_map_get(&slicer->activities, key) - 1];
}

static struct top_thread *thread_of(struct top_slicer *slicer, const struct thread *thread)
{
	struct top_slice *slice = slicer->slice;
	struct top_thread *own;

	if (!hash_map_get(&slicer->threads, thread->id)) {
		vector_push(&slice->threads, (struct top_thread){ .id = thread->id });
		hash_map_set(&slicer->threads, thread->id, slice->threads.count);
	}
	own = &slice->threads.items[hash_map_get(&slicer->threads, thread->id) - 1];
	own->tid = thread->tid;
	own->pid = thread->process->pid;
	memcpy(own->name, thread->name, THREAD_NAME_BYTES);
	return own;
}

static void add_sample(struct top_slicer *slicer, const struct event *event)
{
	struct top_activity *activity =
		activity_at(slicer, pair_key(event->thread->id, event->stack));

	if (!activity->count++) {
		activity->thread_id = event->thread->id;
		set_path(slicer, activity, event->stack);
	}
	activity->ns += slicer->period_ns;
	thread_of(slicer, event->thread)->cpu_ns += slicer->period_ns;
}

static struct top_activity *wait_activity(struct top_slicer *slicer,
					  const struct interval *interval)
{
	struct live_threads *threads = &slicer->live_threads;
	struct sites *sites = &slicer->slice->sites;
	struct wait_thread waker = { .outside = interval->waker.outside };
	struct span span;
	struct top_activity *activity;
	struct wait wait;
	uint32_t stack;

	span_from_interval(&span, interval);
	/* The labels of live threads are no stacks. */
	span.stack = live_threads_stack(threads, interval);
	span.wait = live_threads_wait_kind(threads, interval);
	span.resource = sites_keep_resource(sites, live_threads_resource(threads, interval));
	waker.name = interner_add_text(&sites->names, text_or_unnamed(interval->waker.name));
	wait = wait_of_span(&span, &waker, &(struct wait_thread){ 0 });
	stack = wait.at.site;
	activity = activity_at(slicer, hash_bytes(&wait, sizeof(wait), interval->thread_id));
	if (!activity->is_wait) {
		wait.at.site = sites_add(sites, stack);
		wait.resource = sites_add_resource(sites, wait.resource);
		*activity =
			(struct top_activity){ interval->thread_id, .is_wait = true, .wait = wait };
		set_path(slicer, activity, stack_site(threads->catalog, stack));
	}
	return activity;
}

/* Counts the part of the interval that lies in this slice. */
static void add_interval(struct top_slicer *slicer, const struct interval *interval, bool has_ended)
{
	const struct live_thread *live =
		live_threads_find(&slicer->live_threads, interval->thread_id);
	struct top_thread *thread = thread_of(slicer, &live->thread);
	uint64_t from = MAX(interval->start, slicer->slice->start);
	uint64_t ns = MAX(interval->end, from) - from;
	struct top_activity *activity;

	if (!interval_is_off_cpu(interval) || !(ns || has_ended))
		return;
	*(interval->kind == INTERVAL_WAITING ? &thread->waiting_ns : &thread->runnable_ns) += ns;
	activity = wait_activity(slicer, interval);
	activity->ns += ns;
	activity->count += has_ended;
}

static void end_interval(struct thread_states *states, const struct interval *interval)
{
	if (interval_is_off_cpu(interval))
		add_interval(CONTAINER_OF(states, struct top_slicer, live_threads.states), interval,
			     true);
}

static void forget_numbers(struct top_slicer *slicer)
{
	hash_map_free(&slicer->functions);
	hash_map_free(&slicer->paths);
	hash_map_free(&slicer->activities);
	sites_forget_stacks(&slicer->slice->sites);
}

static void start_slice(struct top_slicer *slicer, uint64_t time)
{
	slicer->slice = must_calloc(1, sizeof(*slicer->slice));
	slicer->slice->start = time;
	slicer->slice->sites.catalog = slicer->live_threads.catalog;
	/* Lines come later than the frames, so some of a function's samples would lack them. */
	slicer->slice->sites.without_lines = true;
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct top_slicer *slicer = CONTAINER_OF(sink, struct top_slicer, live.sink);

	if (event->type == EVENT_START) {
		slicer->slice->start = event->time;
		slicer->period_ns = event->recording->period_ns;
	} else if (event->type == EVENT_FORGET_STACKS) {
		forget_numbers(slicer);
	} else if (event->type == EVENT_SAMPLE) {
		add_sample(slicer, event);
	} else if (event->type == EVENT_SWITCH_OUT) {
		thread_of(slicer, event->thread)->switches++;
	}
	live_threads_add(&slicer->live_threads, event);
}

static void advance(struct live_sink *live, uint64_t now)
{
	struct top_slicer *slicer = CONTAINER_OF(live, struct top_slicer, live);

	if (now < slicer->slice->start + SLICE_NS)
		return;
	hash_map_for_each(entry, &slicer->live_threads.by_id) {
		struct interval open =
			thread_states_peek(&slicer->live_threads.states, entry->key, now);

		add_interval(slicer, &open, false);
	}
	slicer->slice->end = now;
	forget_numbers(slicer);
	pthread_mutex_lock(&slicer->lock);
	add_to_window(&slicer->finished, slicer->slice);
	pthread_mutex_unlock(&slicer->lock);
	start_slice(slicer, now);
	hash_map_free(&slicer->threads);
}

struct top_slicer *top_slicer_new(struct catalog *catalog, uint64_t length_ns)
{
	struct top_slicer *slicer = must_calloc(1, sizeof(*slicer));

	slicer->live = (struct live_sink){ { add_event }, advance };
	slicer->live_threads = live_threads_of(catalog);
	slicer->live_threads.states.interval_ended = end_interval;
	start_slice(slicer, 0);
	slicer->finished.length_ns = length_ns;
	pthread_mutex_init(&slicer->lock, NULL);
	return slicer;
}

struct live_sink *top_slicer_sink(struct top_slicer *slicer)
{
	return &slicer->live;
}

bool top_slicer_take(struct top_slicer *slicer, struct top_window *window)
{
	bool any;

	pthread_mutex_lock(&slicer->lock);
	any = slicer->finished.slices.count;
	vector_for_each(slice, &slicer->finished.slices)
		add_to_window(window, *slice);
	slicer->finished.slices.count = 0;
	pthread_mutex_unlock(&slicer->lock);
	return any;
}

void top_slicer_free(struct top_slicer *slicer)
{
	forget_numbers(slicer);
	hash_map_free(&slicer->threads);
	free_slice(slicer->slice);
	top_window_free(&slicer->finished);
	live_threads_free(&slicer->live_threads);
	free(slicer);
}
