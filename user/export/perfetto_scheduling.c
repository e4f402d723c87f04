/* Turns spans back into the scheduler's events, from which Perfetto builds its thread states and
 * CPU tracks. A CPU that runs no thread of the selection is given to the idle task. */
#include "export/perfetto.h"
#include "format/perfetto_fields.h"

enum {
	SWITCHES_PER_BUNDLE = 4096,
	WAKES_PER_BUNDLE = 256,
	/* Priorities are not recorded; this is that of a task with no nice value. */
	DEFAULT_PRIORITY = 120,
};

struct task_state {
	uint16_t after_switch;
	uint8_t announced;
};

static const struct task_state dead = { SWITCH_ZOMBIE, TASK_DEAD };
static const struct task_state runnable = { SWITCH_RUNNABLE, TASK_RUNNABLE };
/* Perfetto has no state for a time of which nothing is known. */
static const struct task_state stopped = { SWITCH_STOPPED, TASK_STOPPED };

/* A thread's stay on a CPU. */
struct run {
	uint64_t start;
	uint64_t end;
	uint32_t thread;
	uint16_t state_after;
};

struct run_list {
	struct run *items;
	size_t count;
	size_t capacity;
};

struct context_switch {
	uint64_t time;
	/* 0 for the idle task. */
	uint32_t next_thread;
	uint32_t previous_state;
};

struct scheduling {
	struct trace_export *export;
	struct protobuf *out;
	/* By CPU. */
	VECTOR(struct run_list) runs;
	size_t wakes_in_bundle;
	VECTOR(struct context_switch) switches;
};

static struct task_state state_of(const struct span *span)
{
	if (span->state == INTERVAL_RUNNING)
		return runnable;
	if (span->state == INTERVAL_UNKNOWN || span->wait == WAIT_STOPPED)
		return stopped;
	if (span->state == INTERVAL_RUNNABLE)
		return span->wait == WAIT_QUEUED
			       ? runnable
			       : (struct task_state){ SWITCH_PREEMPTED, TASK_RUNNABLE };
	return span->uninterruptible
		       ? (struct task_state){ SWITCH_UNINTERRUPTIBLE, TASK_UNINTERRUPTIBLE }
		       : (struct task_state){ SWITCH_SLEEPING, TASK_SLEEPING };
}

static void open_bundle(struct protobuf *out, uint32_t cpu)
{
	protobuf_open(out, TRACE_PACKET);
	protobuf_open(out, PACKET_FTRACE_EVENTS);
	protobuf_varint(out, BUNDLE_CPU, cpu);
}

static void close_bundle(struct protobuf *out)
{
	protobuf_close(out);
	protobuf_close(out);
}

static void end_wakes(struct scheduling *scheduling)
{
	if (scheduling->wakes_in_bundle)
		close_bundle(scheduling->out);
	scheduling->wakes_in_bundle = 0;
}

/* `waker` is 0 for an interrupt. Its CPU is not kept, and Perfetto goes by its tid. */
static void write_wake(struct scheduling *scheduling, uint32_t thread, uint32_t waker,
		       uint32_t target_cpu, uint64_t time)
{
	const uint32_t *tids = scheduling->export->ids.tids;
	struct protobuf *out = scheduling->out;

	if (!scheduling->wakes_in_bundle++)
		open_bundle(out, target_cpu);
	protobuf_open(out, BUNDLE_EVENT);
	protobuf_varint(out, FTRACE_TIMESTAMP, time);
	protobuf_varint(out, FTRACE_TID, tids[waker]);
	if (!waker)
		protobuf_varint(out, FTRACE_FLAGS, FTRACE_FLAG_INTERRUPT);
	protobuf_open(out, FTRACE_WAKING);
	protobuf_varint(out, WAKING_TID, tids[thread]);
	protobuf_varint(out, WAKING_CPU, target_cpu);
	protobuf_close(out);
	protobuf_close(out);
	if (scheduling->wakes_in_bundle == WAKES_PER_BUNDLE)
		end_wakes(scheduling);
}

/* For a state that no switch and no wake-up leads to, such as a thread's first. */
static void announce_state(struct scheduling *scheduling, uint32_t thread, struct task_state state,
			   uint64_t time)
{
	const struct trace_export *export = scheduling->export;
	struct protobuf *out = scheduling->out;

	end_wakes(scheduling);
	protobuf_open(out, TRACE_PACKET);
	protobuf_varint(out, PACKET_TIMESTAMP, time);
	protobuf_open(out, PACKET_TASK_STATE);
	protobuf_text(out, TASK_NAME, export->timeline->threads.items[thread].name);
	protobuf_varint(out, TASK_TID, export->ids.tids[thread]);
	protobuf_varint(out, TASK_STATE, state.announced);
	protobuf_close(out);
	protobuf_close(out);
}

/* `previous` is NULL unless a span that is shown ends where this one starts. */
static void begin_span(struct scheduling *scheduling, uint32_t number, const struct span *previous,
		       const struct span *span)
{
	const struct timeline_thread *thread = &scheduling->export->timeline->threads.items[number];
	uint64_t time = MAX(span->start, scheduling->export->selection->from);
	bool was_woken = previous && previous->state == INTERVAL_WAITING &&
			 previous->wake_source != WAKE_UNKNOWN;
	bool was_created = thread->creator && time == thread->start;

	if (span->state == INTERVAL_RUNNING) {
		/* Perfetto ignores a wake-up that it sorts after the switch. */
		if (was_woken && time - previous->start > 1)
			write_wake(scheduling, number, previous->waker, span->cpu, time - 1);
	} else if (span->state == INTERVAL_RUNNABLE && (was_woken || was_created)) {
		write_wake(scheduling, number, was_woken ? previous->waker : thread->creator,
			   span->cpu, time);
	} else if (!previous || previous->state != INTERVAL_RUNNING) {
		announce_state(scheduling, number, state_of(span), time);
	}
}

/* `next` is NULL after the thread's last span. */
static void end_span(struct scheduling *scheduling, uint32_t number, const struct span *span,
		     const struct span *next)
{
	const struct selection *selection = scheduling->export->selection;
	const struct timeline_thread *thread = &selection->timeline->threads.items[number];
	struct stretch shown = stretch_within(selection, span->start, span->end);
	bool is_followed = next && next->start == span->end;
	struct task_state after = !next && thread->exited ? dead : stopped;

	if (span->end > selection->to || (span->end == selection->timeline->end && !thread->exited))
		after = state_of(span);
	else if (is_followed)
		after = state_of(next);
	if (span->state == INTERVAL_RUNNING) {
		vector_extend_to(&scheduling->runs, (size_t)span->cpu + 1);
		vector_push(&scheduling->runs.items[span->cpu],
			    (struct run){ shown.start, shown.end, number, after.after_switch });
	} else if (!is_followed || shown.end == selection->to) {
		announce_state(scheduling, number, after, shown.end);
	}
}

static void add_thread(struct scheduling *scheduling, uint32_t number)
{
	const struct selection *selection = scheduling->export->selection;
	const struct timeline_thread *thread = &selection->timeline->threads.items[number];
	size_t index = thread_span_after(thread, selection->from);
	struct span previous = { 0 };

	selection_for_each_span(span, selection, thread) {
		bool follows = span->start > selection->from && previous.end == span->start;
		bool is_last = ++index == thread->spans.count;
		struct span next = is_last ? *span : thread_span(thread, index);

		begin_span(scheduling, number, follows ? &previous : NULL, span);
		end_span(scheduling, number, span, is_last ? NULL : &next);
		previous = *span;
	}
	end_wakes(scheduling);
}

/* Each thread's name once, then for each switch the index of its next thread's name. */
static void write_switch_names(struct scheduling *scheduling)
{
	const struct timeline *timeline = scheduling->export->timeline;
	struct hash_map indexes = { 0 };

	vector_for_each(change, &scheduling->switches) {
		const char *name = timeline->threads.items[change->next_thread].name;

		if (hash_map_get(&indexes, (uintptr_t)name))
			continue;
		hash_map_set(&indexes, (uintptr_t)name, indexes.count + 1);
		protobuf_text(scheduling->out, COMPACT_NAME,
			      change->next_thread ? name : "swapper");
	}
	protobuf_open(scheduling->out, COMPACT_NAME_INDEXES);
	vector_for_each(change, &scheduling->switches) {
		const char *name = timeline->threads.items[change->next_thread].name;

		protobuf_packed(scheduling->out, hash_map_get(&indexes, (uintptr_t)name) - 1);
	}
	protobuf_close(scheduling->out);
	hash_map_free(&indexes);
}

static void write_switches(struct scheduling *scheduling, uint32_t cpu)
{
	struct protobuf *out = scheduling->out;
	uint64_t last_time = 0;

	open_bundle(out, cpu);
	protobuf_open(out, BUNDLE_COMPACT);
	write_switch_names(scheduling);
	protobuf_open(out, COMPACT_TIMESTAMPS);
	vector_for_each(change, &scheduling->switches) {
		protobuf_packed(out, change->time - last_time);
		last_time = change->time;
	}
	protobuf_close(out);
	protobuf_open(out, COMPACT_STATES);
	vector_for_each(change, &scheduling->switches)
		protobuf_packed(out, change->previous_state);
	protobuf_close(out);
	protobuf_open(out, COMPACT_TIDS);
	vector_for_each(change, &scheduling->switches)
		protobuf_packed(out, scheduling->export->ids.tids[change->next_thread]);
	protobuf_close(out);
	protobuf_open(out, COMPACT_PRIORITIES);
	for (size_t index = 0; index < scheduling->switches.count; index++)
		protobuf_packed(out, DEFAULT_PRIORITY);
	protobuf_close(out);
	protobuf_close(out);
	close_bundle(out);
	scheduling->switches.count = 0;
}

static void add_switch(struct scheduling *scheduling, uint32_t cpu, struct context_switch change)
{
	if (scheduling->switches.count == SWITCHES_PER_BUNDLE)
		write_switches(scheduling, cpu);
	vector_push(&scheduling->switches, change);
}

static int compare_runs(const void *left, const void *right)
{
	return COMPARE(((const struct run *)left)->start, ((const struct run *)right)->start);
}

static void write_cpu(struct scheduling *scheduling, uint32_t cpu)
{
	struct run_list *runs = &scheduling->runs.items[cpu];
	uint32_t state = SWITCH_RUNNABLE;

	if (!runs->count)
		return;
	vector_sort(runs, compare_runs);
	/* A CPU's first switch only tells Perfetto who runs there. */
	add_switch(scheduling, cpu, (struct context_switch){ runs->items->start, 0, state });
	vector_for_each(run, runs) {
		add_switch(scheduling, cpu,
			   (struct context_switch){ run->start, run->thread, state });
		state = run->state_after;
		if (run != vector_last(runs) && run[1].start <= run->end)
			continue;
		add_switch(scheduling, cpu, (struct context_switch){ run->end, 0, state });
		state = SWITCH_RUNNABLE;
	}
	write_switches(scheduling, cpu);
	vector_free(runs);
}

void perfetto_write_scheduling(struct trace_export *export)
{
	struct scheduling scheduling = { .export = export, .out = &export->writer.protobuf };

	selection_for_each_thread(thread, export->selection)
		add_thread(&scheduling, thread);
	for (uint32_t cpu = 0; cpu < scheduling.runs.count; cpu++)
		write_cpu(&scheduling, cpu);
	vector_free(&scheduling.runs);
	vector_free(&scheduling.switches);
}
