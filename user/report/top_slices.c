#include "report/top_slices.h"

#include <pthread.h>
#include <stdio.h>

#include "analysis/roster_wait.h"
#include "analysis/sites.h"
#include "base/clock.h"
#include "base/text.h"

#define SLICE_NS (500 * NS_PER_MS)

struct top_slicer {
	struct live_sink live;
	struct roster roster;
	uint64_t period_ns;
	bool has_scheduler_events;
	char arch[16];

	struct top_slice *slice;
	/* Each gives a place in the slice, plus one. The first three go by the catalog's numbers.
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
	interner_free(&slice->texts);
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
	const struct catalog *catalog = slicer->roster.catalog;
	struct top_slice *slice = slicer->slice;

	if (!hash_map_get(&slicer->functions, frame->function)) {
		const char *name = frame_name(catalog, frame);
		const char *path = catalog->modules.items[frame->module].path;
		uint64_t key = hash_bytes(name, strlen(name), hash_bytes(path, strlen(path), 0));

		vector_push(&slice->functions,
			    (struct top_function){
				    key | 1, interner_keep_text(&slice->texts, name),
				    interner_keep_text(&slice->texts, text_base_name(path)) });
		hash_map_set(&slicer->functions, frame->function, slice->functions.count);
	}
	return hash_map_get(&slicer->functions, frame->function) - 1;
}

static void set_path(struct top_slicer *slicer, struct top_activity *activity, uint32_t stack)
{
	const struct catalog *catalog = slicer->roster.catalog;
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

/* `is_queued` is for the part of a wait that follows its wake-up. */
static void add_wait(struct top_slicer *slicer, struct roster_entry *entry, bool is_queued,
		     uint64_t ns, bool has_ended)
{
	struct roster *roster = &slicer->roster;
	uint32_t stack = roster_stack(roster, entry);
	const char *waker = entry->woken_at && !is_queued ? roster_waker(entry) : "";
	uint32_t facts[] = { entry->thread.id, stack, entry->left_as, entry->syscall, is_queued };
	struct top_activity *activity = activity_at(
		slicer, hash_bytes(facts, sizeof(facts), hash_bytes(waker, strlen(waker), 0)));

	if (!activity->is_wait) {
		*activity = (struct top_activity){
			.thread_id = entry->thread.id,
			.is_wait = true,
			.kind = is_queued ? WAIT_QUEUED
					  : roster_wait_kind(roster, entry, slicer->arch),
			.waker = *waker ? interner_keep_text(&slicer->slice->texts, waker) : NULL,
		};
		set_path(slicer, activity, stack_site(roster->catalog, stack));
	}
	activity->ns += ns;
	activity->count += has_ended;
}

/* Counts the part of the thread's present state that lies in this slice. */
static void account(struct top_slicer *slicer, struct roster_entry *entry, uint64_t now,
		    bool has_ended)
{
	struct top_thread *thread = thread_of(slicer, &entry->thread);
	uint64_t from = GREATER(entry->since, slicer->slice->start);
	uint64_t ready_at = entry->woken_at ? GREATER(entry->woken_at, from) : now;

	if (entry->state == THREAD_RUNNING || !slicer->has_scheduler_events)
		return;
	if (entry->left_as == THREAD_RUNNABLE || entry->left_as == THREAD_THROTTLED)
		thread->runnable_ns += ready_at - from;
	else
		thread->waiting_ns += ready_at - from;
	add_wait(slicer, entry, false, ready_at - from, has_ended);
	thread->runnable_ns += now - ready_at;
	if (entry->woken_at)
		add_wait(slicer, entry, true, now - ready_at, has_ended);
}

static void forget_numbers(struct top_slicer *slicer)
{
	hash_map_free(&slicer->functions);
	hash_map_free(&slicer->paths);
	hash_map_free(&slicer->activities);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct top_slicer *slicer = CONTAINER_OF(sink, struct top_slicer, live.sink);
	struct roster_entry *entry = roster_find(&slicer->roster, event);

	if (event->type == EVENT_START) {
		slicer->slice->start = event->time;
		slicer->period_ns = event->recording->period_ns;
		slicer->has_scheduler_events = event->recording->has_scheduler_events;
		snprintf(slicer->arch, sizeof(slicer->arch), "%s", event->recording->arch);
	} else if (event->type == EVENT_FORGET_STACKS) {
		forget_numbers(slicer);
	} else if (event->type == EVENT_SAMPLE) {
		add_sample(slicer, event);
	} else if (event->type == EVENT_SWITCH_OUT) {
		thread_of(slicer, event->thread)->switches++;
	}
	if (entry && (event->type == EVENT_SAMPLE || roster_switch_ends_wait(entry, event)))
		account(slicer, entry, event->time, true);
	roster_add(&slicer->roster, event);
}

static void advance(struct live_sink *live, uint64_t now)
{
	struct top_slicer *slicer = CONTAINER_OF(live, struct top_slicer, live);

	if (now < slicer->slice->start + SLICE_NS)
		return;
	hash_map_for_each(slot, &slicer->roster.entries)
		account(slicer, slot->pointer, now, false);
	slicer->slice->end = now;
	pthread_mutex_lock(&slicer->lock);
	add_to_window(&slicer->finished, slicer->slice);
	pthread_mutex_unlock(&slicer->lock);
	slicer->slice = must_calloc(1, sizeof(*slicer->slice));
	slicer->slice->start = now;
	forget_numbers(slicer);
	hash_map_free(&slicer->threads);
}

struct top_slicer *top_slicer_new(struct catalog *catalog, uint64_t length_ns)
{
	struct top_slicer *slicer = must_calloc(1, sizeof(*slicer));

	slicer->live = (struct live_sink){ { add_event }, advance };
	slicer->roster.catalog = catalog;
	slicer->slice = must_calloc(1, sizeof(*slicer->slice));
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
	roster_free(&slicer->roster);
	free(slicer);
}
