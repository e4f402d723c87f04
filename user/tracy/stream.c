#include "tracy/stream.h"

#include <math.h>

#include "base/text.h"

enum {
	/* Tracy numbers threads in 16 bits, and the source locations of zones in 15. */
	MAX_THREADS = 65000,
	MAX_ZONE_LOCATIONS = 32000,
	MAX_NAMES = 10000,
	/* No real tid is this high. */
	REUSED_TID_STEP = 1 << 22,
	NO_CPU = -1,
	WAIT_REASON_LINUX = 100,
};

/* Tracy's codes for the letters R, S, D, T and X. */
static const uint8_t state_codes[THREAD_STATE_COUNT] = {
	[THREAD_RUNNING] = 103,         [THREAD_RUNNABLE] = 103, [THREAD_SLEEPING] = 104,
	[THREAD_UNINTERRUPTIBLE] = 101, [THREAD_STOPPED] = 105,  [THREAD_DEAD] = 108,
	[THREAD_THROTTLED] = 103,
};

static uint64_t tick(const struct tracy_stream *stream, uint64_t *clock)
{
	uint64_t delta = stream->time - *clock;

	*clock = stream->time;
	return delta;
}

/* Threads. */

static struct stream_thread *add_thread(struct tracy_stream *stream,
					const struct backlog_record *record,
					const struct stream_thread *predecessor)
{
	uint32_t shown_tid = predecessor ? predecessor->shown_tid : record->tid;
	struct stream_thread *thread = must_calloc(1, sizeof(*thread));

	while (!shown_tid || hash_map_get(&stream->threads, shown_tid))
		shown_tid += shown_tid < UINT32_MAX - REUSED_TID_STEP ? REUSED_TID_STEP : 1;
	*thread =
		(struct stream_thread){ .pid = record->pid, .shown_tid = shown_tid, .cpu = NO_CPU };
	hash_map_set_pointer(&stream->threads, shown_tid, thread);
	hash_map_set_pointer(&stream->threads_by_tid, record->tid, thread);
	wire_item(stream->wire, TRACY_TID_TO_PID);
	wire_put(stream->wire, shown_tid, 8);
	wire_put(stream->wire, record->pid, 8);
	return thread;
}

/* Ids differ between the files of a rotation, so a new id alone does not make a new thread. */
static struct stream_thread *thread_of(struct tracy_stream *stream,
				       const struct backlog_record *record)
{
	struct stream_thread *thread = hash_map_get_pointer(&stream->threads_by_tid, record->tid);

	if (!thread ||
	    (thread->id != record->thread_id && (thread->ended || thread->pid != record->pid))) {
		if (stream->threads.count >= MAX_THREADS)
			return NULL;
		thread = add_thread(stream, record, thread);
	}
	thread->id = record->thread_id;
	memcpy(thread->name, record->thread_name, THREAD_NAME_BYTES);
	return thread;
}

const char *stream_thread_name(const struct tracy_stream *stream, uint64_t shown_tid)
{
	const struct stream_thread *thread = hash_map_get_pointer(&stream->threads, shown_tid);

	return thread ? thread->name : "?";
}

const char *stream_process_name(const struct tracy_stream *stream, uint64_t shown_tid)
{
	const struct stream_thread *thread = hash_map_get_pointer(&stream->threads, shown_tid);
	const struct stream_thread *leader =
		thread ? hash_map_get_pointer(&stream->threads_by_tid, thread->pid) : NULL;

	return leader ? leader->name : stream_thread_name(stream, shown_tid);
}

/* The scheduler. */

static void send_switch(struct tracy_stream *stream, int cpu, struct stream_thread *next,
			enum thread_state previous_state)
{
	struct stream_thread *previous = stream->cpus[cpu];
	struct wire *wire = stream->wire;

	wire_item(wire, TRACY_SWITCH);
	wire_put(wire, tick(stream, &stream->scheduler_clock), 8);
	wire_put(wire, previous ? previous->shown_tid : 0, 4);
	wire_put(wire, next ? next->shown_tid : 0, 4);
	wire_put(wire, cpu, 1);
	wire_put(wire, WAIT_REASON_LINUX, 1);
	wire_put(wire, state_codes[previous_state], 1);
	/* The C-state, and both priorities. */
	wire_put(wire, 0, 3);
	if (previous)
		previous->cpu = NO_CPU;
	if (next)
		next->cpu = cpu;
	stream->cpus[cpu] = next;
}

static void switch_out(struct tracy_stream *stream, struct stream_thread *thread,
		       enum thread_state state)
{
	if (thread->cpu != NO_CPU)
		send_switch(stream, thread->cpu, NULL, state);
}

static void switch_in(struct tracy_stream *stream, struct stream_thread *thread, uint32_t cpu)
{
	switch_out(stream, thread, THREAD_RUNNABLE);
	if (cpu < STREAM_MAX_CPUS)
		send_switch(stream, (int)cpu, thread, THREAD_RUNNABLE);
	else
		stream->refused++;
}

static void wake(struct tracy_stream *stream, struct stream_thread *thread, uint32_t cpu)
{
	if (cpu >= STREAM_MAX_CPUS) {
		stream->refused++;
		return;
	}
	wire_item(stream->wire, TRACY_WAKE_UP);
	wire_put(stream->wire, tick(stream, &stream->scheduler_clock), 8);
	wire_put(stream->wire, thread->shown_tid, 4);
	wire_put(stream->wire, cpu, 1);
	/* Windows' reason for a change of priority, here none, and its amount. */
	wire_put(stream->wire, UINT8_MAX, 1);
	wire_put(stream->wire, 0, 1);
}

static void send_stack(struct tracy_stream *stream, struct stream_thread *thread,
		       enum tracy_item item, struct slice addresses)
{
	if (!addresses.left)
		return;
	/* Tracy would merge two stacks of one thread and time. */
	stream->time += thread->last_stack_time == stream->time;
	thread->last_stack_time = stream->time;
	wire_keyed(stream->wire, TRACY_STACK, 0, addresses.next, addresses.left);
	wire_sample(stream->wire, item, tick(stream, &stream->scheduler_clock), thread->shown_tid);
}

/* The library's events. */

static void enter_context(struct tracy_stream *stream, struct stream_thread *thread)
{
	if (stream->context == thread)
		return;
	wire_item(stream->wire, TRACY_THREAD_CONTEXT);
	wire_put(stream->wire, thread->shown_tid, 4);
	stream->context = thread;
	stream->thread_clock = 0;
}

/* Past Tracy's limit, new zones share a source location and have their name as text. */
static void begin_zone(struct tracy_stream *stream, struct stream_thread *thread,
		       struct slice texts)
{
	const char *name = (const char *)texts.next;
	const char *category = name + strlen(name) + 1;
	uint64_t hash = hash_bytes(texts.next, texts.left, 0);
	AUTO_BUFFER struct buffer location = { 0 };
	bool has_own_location;

	if (stream->zone_locations.count < MAX_ZONE_LOCATIONS)
		hash_map_set(&stream->zone_locations, hash, true);
	has_own_location = hash_map_get(&stream->zone_locations, hash);
	/* No colour and no line; then the function, no file, and the name. */
	buffer_append_fixed(&location, 0, 8);
	if (has_own_location)
		buffer_printf(&location, "%s%c%c%s", *category ? category : name, 0, 0, name);
	else
		buffer_printf(&location, "[zone]%c%c", 0, 0);
	enter_context(stream, thread);
	wire_keyed(stream->wire, TRACY_LOCATION, 0, location.items, location.count);
	wire_item(stream->wire, TRACY_ZONE_BEGIN);
	wire_put(stream->wire, tick(stream, &stream->thread_clock), 8);
	thread->open_zones++;
	if (has_own_location)
		return;
	wire_string(stream->wire, TRACY_FIRST_STRING, name);
	wire_item(stream->wire, TRACY_ZONE_TEXT);
}

static void end_zones(struct tracy_stream *stream, struct stream_thread *thread, size_t count)
{
	for (; count && thread->open_zones; count--, thread->open_zones--) {
		enter_context(stream, thread);
		wire_zone_end(stream->wire, tick(stream, &stream->thread_clock));
	}
}

/* 0 if there are too many. Each process has plots and frames of its own. */
static uint64_t key_of(struct tracy_stream *stream, const struct stream_thread *thread,
		       const char *name)
{
	AUTO_FREE char *whole = thread->pid == stream->main_pid
					? must_strdup(name)
					: must_format("%s (pid %u)", name, thread->pid);
	uint64_t hash = hash_bytes(whole, strlen(whole), 0);

	if (!hash_map_get(&stream->name_keys, hash) && stream->name_keys.count < MAX_NAMES)
		hash_map_set(&stream->name_keys, hash, interner_add_text(&stream->names, whole));
	return hash_map_get(&stream->name_keys, hash);
}

const char *stream_name(const struct tracy_stream *stream, uint64_t key)
{
	return key && key <= stream->names.strings.count ? interner_bytes(&stream->names, key)
							 : "?";
}

static void send_plot(struct tracy_stream *stream, struct stream_thread *thread, const char *name,
		      double value)
{
	uint64_t key = key_of(stream, thread, name);

	if (!key || !isfinite(value)) {
		stream->refused++;
		return;
	}
	enter_context(stream, thread);
	wire_item(stream->wire, TRACY_PLOT);
	wire_put(stream->wire, key, 8);
	wire_put(stream->wire, tick(stream, &stream->thread_clock), 8);
	buffer_append(&stream->wire->items, &value, sizeof(value));
}

static void send_frame_mark(struct tracy_stream *stream, const struct stream_thread *thread,
			    const char *name)
{
	bool is_main_set = thread->pid == stream->main_pid && (!*name || !strcmp(name, "frame"));
	uint64_t key = is_main_set ? 0 : key_of(stream, thread, name);

	if (!key && !is_main_set) {
		stream->refused++;
		return;
	}
	wire_item(stream->wire, TRACY_FRAME_MARK);
	wire_put(stream->wire, stream->time, 8);
	wire_put(stream->wire, key, 8);
}

/* Dispatching records. */

/* A message needs a thread; without one it goes in the trace's app info. */
static void send_warning(struct tracy_stream *stream, const char *text)
{
	struct hash_entry *any = hash_map_next(&stream->threads, NULL);

	if (any) {
		enter_context(stream, stream->context ? stream->context : any->pointer);
		wire_message(stream->wire, stream->time, text, true);
		return;
	}
	wire_string(stream->wire, TRACY_FIRST_STRING, text);
	wire_item(stream->wire, TRACY_APP_INFO);
	wire_put(stream->wire, stream->time, 8);
}

/* Ends that were to close these zones will find none open, since zones nest. */
static void close_everything(struct tracy_stream *stream)
{
	hash_map_for_each(entry, &stream->threads) {
		struct stream_thread *thread = entry->pointer;

		end_zones(stream, thread, SIZE_MAX);
		switch_out(stream, thread, THREAD_RUNNABLE);
	}
}

static void add_thread_record(struct tracy_stream *stream, struct stream_thread *thread,
			      const struct backlog_record *record, struct slice payload)
{
	const char *text = (const char *)payload.next;

	switch (record->type) {
	case EVENT_SAMPLE:
		/* The viewer has seen no switch-in if it came late, or the recording has none. */
		if (record->is_running && thread->cpu == NO_CPU && record->cpu < STREAM_MAX_CPUS)
			switch_in(stream, thread, record->cpu);
		send_stack(stream, thread, TRACY_SAMPLE, payload);
		stream->samples++;
		break;
	case EVENT_SWITCH_IN:
		switch_in(stream, thread, record->cpu);
		break;
	case EVENT_SWITCH_OUT:
		/* The stack first, since the viewer pairs the two by a time that it may move. */
		send_stack(stream, thread, TRACY_WAIT_STACK, payload);
		switch_out(stream, thread, record->state);
		break;
	case EVENT_ASLEEP:
		send_stack(stream, thread, TRACY_WAIT_STACK, payload);
		break;
	case EVENT_WAKE:
		wake(stream, thread, record->cpu);
		break;
	case EVENT_END:
		thread->ended = true;
		/* A thread that exits runs on until its last switch-out. */
		if (!record->is_running)
			switch_out(stream, thread, THREAD_RUNNABLE);
		end_zones(stream, thread, SIZE_MAX);
		break;
	case EVENT_EXEC:
		end_zones(stream, thread, SIZE_MAX);
		break;
	case EVENT_ZONE_BEGIN:
		begin_zone(stream, thread, payload);
		break;
	case EVENT_ZONE_END:
		end_zones(stream, thread, 1);
		break;
	case EVENT_COUNTER:
		send_plot(stream, thread, text, record->value);
		break;
	case EVENT_FRAME_MARK:
		send_frame_mark(stream, thread, text);
		break;
	case EVENT_INSTANT:
	case EVENT_FLOW_BEGIN:
	case EVENT_FLOW_END:
		enter_context(stream, thread);
		wire_message(stream->wire, stream->time, text, false);
		break;
	default:
		break;
	}
}

static void add_record(struct tracy_stream *stream, const struct backlog_record *record,
		       struct slice payload)
{
	struct stream_thread *thread = record->thread_id ? thread_of(stream, record) : NULL;

	stream->time = MAX(stream->time, record->time);
	if (thread)
		add_thread_record(stream, thread, record, payload);
	else if (record->thread_id)
		stream->refused++;
	else if (record->type == EVENT_STOP)
		close_everything(stream);
	else if (payload.left)
		send_warning(stream, (const char *)payload.next);
}

void stream_add(struct tracy_stream *stream, struct slice records,
		struct event_count dropped_before)
{
	if (dropped_before.events) {
		AUTO_FREE char *text = must_format(
			"bpfprof dropped %s events that this viewer did not take in time",
			text_count(dropped_before.events).text);

		close_everything(stream);
		send_warning(stream, text);
		stream->missed.events += dropped_before.events;
		stream->missed.samples += dropped_before.samples;
	}
	while (records.left) {
		struct backlog_record record;

		memcpy(&record, slice_take(&records, sizeof(record)).next, sizeof(record));
		add_record(stream, &record, slice_take(&records, record.payload_bytes));
	}
}

void stream_end(struct tracy_stream *stream)
{
	close_everything(stream);
	wire_item(stream->wire, TRACY_TERMINATE);
}

void stream_free(struct tracy_stream *stream)
{
	hash_map_free_with_pointers(&stream->threads);
	hash_map_free(&stream->threads_by_tid);
	hash_map_free(&stream->zone_locations);
	hash_map_free(&stream->name_keys);
	interner_free(&stream->names);
}
