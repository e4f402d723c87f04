#include "capture/roster.h"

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

		stack = catalog_add_stack(to, stack,
					  catalog_add_frame(to, module, frame->offset, symbol));
	}
	vector_free(&frames);
	return stack;
}

static void park_stacks(struct roster *roster)
{
	struct catalog *parked = catalog_new();

	hash_map_for_each(slot, &roster->entries) {
		struct roster_entry *entry = slot->pointer;

		entry->stack = copy_stack(parked,
					  entry->stack_is_parked ? roster->parked : roster->catalog,
					  entry->stack);
		entry->stack_is_parked = true;
	}
	catalog_free(roster->parked);
	roster->parked = parked;
}

uint32_t roster_stack(struct roster *roster, struct roster_entry *entry)
{
	if (entry->stack_is_parked)
		entry->stack = copy_stack(roster->catalog, roster->parked, entry->stack);
	entry->stack_is_parked = false;
	return entry->stack;
}

const char *roster_waker(const struct roster_entry *entry)
{
	if (entry->wake_source == WAKE_TIMER)
		return "a timer";
	if (entry->wake_source == WAKE_INTERRUPT)
		return "an interrupt";
	return *entry->waker_name ? entry->waker_name : "a thread";
}

static void describe(struct roster_entry *entry, const struct thread *thread)
{
	free((char *)entry->process.command);
	entry->process = *thread->process;
	entry->process.command = must_strdup(thread->process->command);
	entry->thread = *thread;
	entry->thread.process = &entry->process;
}

static void set_place(struct roster_entry *entry, uint32_t stack, int32_t syscall)
{
	entry->stack = stack;
	entry->stack_is_parked = false;
	entry->syscall = syscall;
}

static void change_state(struct roster_entry *entry, enum thread_state state, uint64_t time)
{
	entry->state = entry->left_as = state;
	entry->since = time;
	entry->change_seen = true;
	entry->woken_at = 0;
	set_place(entry, 0, SYSCALL_NONE);
}

static void begin(struct roster *roster, const struct event *event)
{
	struct roster_entry *entry = roster_find(roster, event);

	if (!entry) {
		entry = must_calloc(1, sizeof(*entry));
		hash_map_set_pointer(&roster->entries, event->thread->id, entry);
	}
	describe(entry, event->thread);
	change_state(entry, event->state, event->time);
	entry->change_seen = event->begin_reason == BEGIN_CREATED;
}

static void wake(struct roster_entry *entry, const struct event *event)
{
	if (entry->state == THREAD_RUNNING || entry->state == THREAD_RUNNABLE)
		return;
	entry->state = THREAD_RUNNABLE;
	entry->woken_at = event->time;
	entry->wake_source = event->source;
	memset(entry->waker_name, 0, THREAD_NAME_BYTES);
	if (event->other)
		memcpy(entry->waker_name, event->other->name, THREAD_NAME_BYTES);
}

static void open_zone(struct roster_entry *entry, const struct event *event)
{
	struct buffer *texts = &entry->zone_texts;

	if (entry->zones.count == MAX_ZONE_DEPTH) {
		entry->zones_left_out++;
		return;
	}
	vector_push(&entry->zones, (struct open_zone){ event->time, texts->count });
	buffer_append(texts, event->mark.name, strlen(event->mark.name) + 1);
	buffer_append(texts, event->mark.category, strlen(event->mark.category) + 1);
}

static void close_zone(struct roster_entry *entry)
{
	if (entry->zones_left_out)
		entry->zones_left_out--;
	else if (entry->zones.count)
		entry->zone_texts.count = entry->zones.items[--entry->zones.count].text_offset;
}

static void free_entry(struct roster_entry *entry)
{
	free((char *)entry->process.command);
	vector_free(&entry->zones);
	buffer_free(&entry->zone_texts);
	free(entry);
}

static void update(struct roster *roster, struct roster_entry *entry, const struct event *event)
{
	switch (event->type) {
	case EVENT_SWITCH_IN:
		change_state(entry, THREAD_RUNNING, event->time);
		break;
	case EVENT_SAMPLE:
		/* Its switch was lost, or never reported. */
		if (entry->state != THREAD_RUNNING)
			change_state(entry, THREAD_RUNNING, event->time);
		break;
	case EVENT_SWITCH_OUT:
		change_state(entry, event->state, event->time);
		set_place(entry, event->stack, event->syscall);
		entry->has_run = true;
		break;
	case EVENT_ASLEEP:
		if (entry->state != THREAD_RUNNING && !entry->stack)
			set_place(entry, event->stack, event->syscall);
		break;
	case EVENT_WAKE:
		wake(entry, event);
		break;
	case EVENT_EXEC:
		entry->zones.count = entry->zones_left_out = entry->zone_texts.count = 0;
		describe(entry, event->thread);
		break;
	case EVENT_RENAME:
		describe(entry, event->thread);
		break;
	case EVENT_ZONE_BEGIN:
		open_zone(entry, event);
		break;
	case EVENT_ZONE_END:
		close_zone(entry);
		break;
	case EVENT_END:
		hash_map_remove(&roster->entries, event->thread->id);
		free_entry(entry);
		break;
	default:
		break;
	}
}

struct roster_entry *roster_find(const struct roster *roster, const struct event *event)
{
	return event->thread ? hash_map_get_pointer(&roster->entries, event->thread->id) : NULL;
}

void roster_add(struct roster *roster, const struct event *event)
{
	struct roster_entry *entry = roster_find(roster, event);

	if (event->type == EVENT_BEGIN)
		begin(roster, event);
	else if (event->type == EVENT_FORGET_STACKS)
		park_stacks(roster);
	else if (event->type == EVENT_NOTE && roster->notes.count < MAX_NOTES)
		vector_push(&roster->notes, must_strdup(event->note));
	else if (entry)
		update(roster, entry, event);
}

static void replay_thread(struct roster *roster, struct roster_entry *entry, uint64_t time,
			  struct sink *sink)
{
	struct event event = { .type = EVENT_BEGIN,
			       .time = time,
			       .thread = &entry->thread,
			       .state = entry->state,
			       .begin_reason = BEGIN_FOUND };

	sink_add(sink, &event);
	event.type = EVENT_ASLEEP;
	event.stack = roster_stack(roster, entry);
	event.syscall = entry->syscall;
	if (event.stack || event.syscall != SYSCALL_NONE)
		sink_add(sink, &event);

	event = (struct event){ .type = EVENT_ZONE_BEGIN, .time = time, .thread = &entry->thread };
	vector_for_each(zone, &entry->zones) {
		event.mark.name = roster_zone_name(entry, zone);
		event.mark.category = event.mark.name + strlen(event.mark.name) + 1;
		sink_add(sink, &event);
	}
	event.mark.name = "[too deep]";
	for (size_t left = entry->zones_left_out; left; left--)
		sink_add(sink, &event);
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void roster_replay(struct roster *roster, uint64_t time, struct sink *sink)
{
	VECTOR(uint64_t) ids = { 0 };

	vector_for_each(note, &roster->notes)
		sink_add(sink, &(struct event){ .type = EVENT_NOTE, .time = time, .note = *note });
	hash_map_for_each(slot, &roster->entries)
		vector_push(&ids, slot->key);
	/* Parents come before their children. */
	vector_sort(&ids, compare_ids);
	vector_for_each(id, &ids)
		replay_thread(roster, hash_map_get_pointer(&roster->entries, *id), time, sink);
	vector_free(&ids);
}

void roster_free(struct roster *roster)
{
	hash_map_for_each(slot, &roster->entries)
		free_entry(slot->pointer);
	hash_map_free(&roster->entries);
	catalog_free(roster->parked);
	vector_for_each(note, &roster->notes)
		free(*note);
	vector_free(&roster->notes);
}
