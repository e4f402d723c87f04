#include "analysis/live_threads.h"

#include "capture/folding.h"
#include <stdio.h>

#include "capture/labels.h"

/* Marks the number of a resource in `saved_stacks`. */
#define SAVED_RESOURCE (1U << 31)

enum {
	MAX_ZONE_DEPTH = 2048,
	/* The first ones tell what the whole recording lacks. */
	MAX_NOTES = 16,
};

static uint32_t copy_stack(struct catalog *to, const struct catalog *from, uint32_t stack)
{
	VECTOR(const struct frame *) frames = { 0 };

	for (; !stack_is_empty(stack); stack = stack_caller(from, stack))
		vector_push(&frames, stack_leaf(from, stack));
	while (frames.count) {
		const struct frame *frame = frames.items[--frames.count];
		const struct symbol *symbol =
			frame->symbol ? &from->symbols.items[frame->symbol] : NULL;
		uint32_t module = catalog_add_module(to, &from->modules.items[frame->module]);

		stack = catalog_add_stack(
			to, stack,
			catalog_add_typed_frame(to, module, frame->offset, symbol, frame->type));
	}
	vector_free(&frames);
	return stack;
}

static uint32_t copy_resource(struct catalog *to, const struct catalog *from, uint32_t resource)
{
	return catalog_add_labels(to, catalog_label_bytes(from, resource));
}

uint32_t live_threads_resource(struct live_threads *threads, const struct interval *interval)
{
	if (interval->kind != INTERVAL_WAITING)
		return interval->rival;
	if (!(interval->resource & SAVED_RESOURCE))
		return interval->resource;
	return copy_resource(threads->catalog, threads->saved_stacks,
			     interval->resource & ~SAVED_RESOURCE);
}

static void restore_resource(struct thread_states *states, struct interval *open)
{
	struct live_threads *threads = CONTAINER_OF(states, struct live_threads, states);

	if (open->resource & SAVED_RESOURCE)
		open->resource = copy_resource(threads->catalog, threads->saved_stacks,
					       open->resource & ~SAVED_RESOURCE);
}

static void save_resource(struct thread_states *states, struct interval *open)
{
	struct live_threads *threads = CONTAINER_OF(states, struct live_threads, states);

	open->labels = 0;
	if (open->resource)
		open->resource = SAVED_RESOURCE | copy_resource(threads->saved_stacks,
								threads->catalog, open->resource);
}

static void save_stacks(struct live_threads *threads)
{
	struct catalog *saved = catalog_new();

	thread_states_relabel(&threads->states, restore_resource);
	hash_map_for_each(entry, &threads->by_id) {
		struct live_thread *live = entry->pointer;

		live->stack = copy_stack(
			saved, live->stack_is_saved ? threads->saved_stacks : threads->catalog,
			live->stack);
		live->stack_is_saved = true;
	}
	catalog_free(threads->saved_stacks);
	threads->saved_stacks = saved;
	thread_states_relabel(&threads->states, save_resource);
}

/* A label cannot be renumbered, so it only says that the thread holds the stack. */
static uint64_t keep_stack(struct thread_states *states, const struct event *event)
{
	struct live_threads *threads = CONTAINER_OF(states, struct live_threads, states);
	struct live_thread *live;

	if (event->type == EVENT_WAKE)
		return 0;
	live = live_threads_find(threads, event->thread->id);
	live->stack = event->unfolded_stack ? event->unfolded_stack : event->stack;
	live->stack_is_saved = false;
	live->syscall = event->syscall;
	return event->stack || event->syscall != SYSCALL_NONE;
}

struct live_threads live_threads_of(struct catalog *catalog)
{
	return (struct live_threads){ .states.label = keep_stack, .catalog = catalog };
}

uint32_t live_threads_stack(struct live_threads *threads, const struct interval *interval)
{
	struct live_thread *live = live_threads_find(threads, interval->thread_id);
	struct event event = { 0 };

	if (!interval->label)
		return 0;
	if (live->stack_is_saved)
		live->stack = copy_stack(threads->catalog, threads->saved_stacks, live->stack);
	live->stack_is_saved = false;
	event.stack = live->stack;
	event_fold_stack(threads->catalog, &event);
	return event.stack;
}

enum wait_kind live_threads_wait_kind(struct live_threads *threads, const struct interval *interval)
{
	enum wait_kind blocked_on = WAIT_OTHER;

	if (interval->kind == INTERVAL_WAITING && interval->label)
		blocked_on = wait_kind_of(threads->catalog, live_threads_stack(threads, interval),
					  interval->state, threads->arch,
					  live_threads_find(threads, interval->thread_id)->syscall);
	return interval_wait_kind(interval, blocked_on);
}

static void describe(struct live_thread *live, const struct thread *thread)
{
	free((char *)live->process.command);
	live->process = *thread->process;
	live->process.command = must_strdup(thread->process->command);
	live->thread = *thread;
	live->thread.process = &live->process;
}

static void open_zone(struct live_thread *live, const struct event *event)
{
	struct buffer *texts = &live->zone_texts;

	if (live->zones.count == MAX_ZONE_DEPTH) {
		live->zones_left_out++;
		return;
	}
	vector_push(&live->zones, (struct open_zone){ event->time, texts->count });
	buffer_append(texts, event->mark.name, strlen(event->mark.name) + 1);
	buffer_append(texts, event->mark.category, strlen(event->mark.category) + 1);
}

static void close_zone(struct live_thread *live)
{
	if (live->zones_left_out)
		live->zones_left_out--;
	else if (live->zones.count)
		live->zone_texts.count = live->zones.items[--live->zones.count].text_offset;
}

static void free_thread(struct live_thread *live)
{
	free((char *)live->process.command);
	vector_free(&live->zones);
	buffer_free(&live->zone_texts);
	free(live);
}

static void update(struct live_threads *threads, struct live_thread *live,
		   const struct event *event)
{
	thread_states_add(&threads->states, event);
	switch (event->type) {
	case EVENT_BEGIN:
		live->first_state = event->state;
		describe(live, event->thread);
		break;
	case EVENT_EXEC:
		live->zones.count = live->zones_left_out = live->zone_texts.count = 0;
		describe(live, event->thread);
		break;
	case EVENT_RENAME:
		describe(live, event->thread);
		break;
	case EVENT_ZONE_BEGIN:
		open_zone(live, event);
		break;
	case EVENT_ZONE_END:
		close_zone(live);
		break;
	case EVENT_END:
		thread_states_end(&threads->states, event->thread->id, event->time);
		hash_map_remove(&threads->by_id, event->thread->id);
		free_thread(live);
		break;
	default:
		break;
	}
}

void live_threads_add(struct live_threads *threads, const struct event *event)
{
	struct live_thread *live =
		event->thread ? live_threads_find(threads, event->thread->id) : NULL;

	if (event->thread && !live && event->type == EVENT_BEGIN) {
		live = must_calloc(1, sizeof(*live));
		hash_map_set_pointer(&threads->by_id, event->thread->id, live);
	}
	if (live)
		update(threads, live, event);
	else if (!event->thread)
		thread_states_add(&threads->states, event);

	if (event->type == EVENT_START)
		snprintf(threads->arch, sizeof(threads->arch), "%s", event->recording->arch);
	else if (event->type == EVENT_FORGET_STACKS)
		save_stacks(threads);
	else if (event->type == EVENT_NOTE && threads->notes.count < MAX_NOTES)
		vector_push(&threads->notes, must_strdup(event->note));
}

static void replay_thread(struct live_threads *threads, struct live_thread *live, uint64_t time,
			  struct sink *sink)
{
	struct interval open = thread_states_peek(&threads->states, live->thread.id, time);
	struct event event = { .type = EVENT_BEGIN,
			       .time = time,
			       .thread = &live->thread,
			       .state = open.state,
			       .begin_reason = BEGIN_FOUND };

	if (thread_states_is_running(&threads->states, live->thread.id))
		event.state = THREAD_RUNNING;
	else if (open.kind == INTERVAL_UNKNOWN)
		event.state = live->first_state;
	else if (open.kind == INTERVAL_RUNNABLE && open.state != THREAD_THROTTLED)
		event.state = THREAD_RUNNABLE;
	sink_add(sink, &event);
	if (event.state != THREAD_RUNNING && open.label) {
		event.type = EVENT_ASLEEP;
		event.stack = live_threads_stack(threads, &open);
		event.unfolded_stack = live->stack;
		event.syscall = live->syscall;
		event.resource = live_threads_resource(threads, &open);
		sink_add(sink, &event);
	}

	event = (struct event){ .type = EVENT_ZONE_BEGIN, .time = time, .thread = &live->thread };
	vector_for_each(zone, &live->zones) {
		event.mark.name = open_zone_name(live, zone);
		event.mark.category = event.mark.name + strlen(event.mark.name) + 1;
		sink_add(sink, &event);
	}
	event.mark.name = "[too deep]";
	for (size_t left = live->zones_left_out; left; left--)
		sink_add(sink, &event);
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void live_threads_replay(struct live_threads *threads, uint64_t time, struct sink *sink)
{
	VECTOR(uint64_t) ids = { 0 };

	vector_for_each(note, &threads->notes)
		sink_add(sink, &(struct event){ .type = EVENT_NOTE, .time = time, .note = *note });
	hash_map_for_each(entry, &threads->by_id)
		vector_push(&ids, entry->key);
	/* Parents come before their children. */
	vector_sort(&ids, compare_ids);
	vector_for_each(id, &ids)
		replay_thread(threads, live_threads_find(threads, *id), time, sink);
	vector_free(&ids);
}

void live_threads_free(struct live_threads *threads)
{
	hash_map_for_each(entry, &threads->by_id)
		free_thread(entry->pointer);
	hash_map_free(&threads->by_id);
	thread_states_free(&threads->states);
	catalog_free(threads->saved_stacks);
	vector_for_each(note, &threads->notes)
		free(*note);
	vector_free(&threads->notes);
}
