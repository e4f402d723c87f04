#include "ingest/library_events.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"

enum {
	/* Each is a mapping, and the kernel allows some 65,000. */
	MAX_SOURCES = 16384,
	MAX_FUNCTION_NAMES = 1 << 20,
};

/* What one copy of the library, in one process, sends. */
struct ring_source {
	struct shared_ring ring;
	/* Why the ring could not be opened, as a negative errno value. */
	int error;
	pid_t pid;
	uint64_t offered_at;
	/* 0 until the process is known to be traced. An untraced process's ring is never read. */
	uint32_t process_id;
	uint64_t closed_at;
	uint64_t dropped;
};

static uint64_t kernel_now(const struct library_events *events)
{
	return clock_now() - events->marks.tasks->code->clock_offset;
}

static void take_offer(void *context, pid_t pid, int fd)
{
	struct library_events *events = context;
	struct ring_source *source;

	if (events->sources.count == MAX_SOURCES) {
		warnf(events->warner,
		      "over %d processes use libbpfprof at once; the zones of the rest are missing",
		      MAX_SOURCES);
		return;
	}
	source = must_calloc(1, sizeof(*source));
	source->error = shared_ring_open(&source->ring, fd);
	source->pid = pid;
	source->offered_at = kernel_now(events);
	vector_push(&events->sources, source);
}

static void poll_source(struct library_events *events, struct ring_source *source)
{
	const struct traced_process *process =
		task_table_process_by_pid(events->marks.tasks, source->pid);
	uint64_t dropped;

	if (!source->process_id && process)
		source->process_id = process->process.id;
	if (!source->process_id || source->error)
		return;
	/* Read first: all that it ever wrote is then in the ring. */
	source->closed_at = source->ring.ring.header->closed_at;
	if (source->closed_at)
		source->closed_at -= source->ring.clock_offset;
	shared_ring_poll(&source->ring, events->horizon);
	time_heap_add(&events->ready, shared_ring_next_time(&source->ring), source);
	dropped = source->ring.ring.header->dropped;
	if (dropped > source->dropped) {
		events->lost += MIN(dropped - source->dropped, UINT32_MAX);
		source->dropped = dropped;
	}
}

static void send_until(struct library_events *events, uint64_t time)
{
	struct task_table *tasks = events->marks.tasks;

	while (time_heap_first_time(&events->ready) <= time) {
		struct ring_source *source = events->ready.items[0].pointer;
		struct shared_event event = shared_ring_take(&source->ring);
		struct traced_thread *thread =
			task_table_thread_by_tid(tasks, source->process_id, event.tid);

		time_heap_retime_first(&events->ready, shared_ring_next_time(&source->ring));
		tasks->code->time = MAX(tasks->code->time, event.record.time);
		if (!thread)
			events->lost++;
		else if (thread->watched)
			marks_add(&events->marks, thread, &source->ring, &event.record);
	}
}

static void tell_about(const struct library_events *events, const struct ring_source *source,
		       bool has_ended)
{
	const struct ring_header *header = source->ring.ring.header;

	if (source->error == -EPROTONOSUPPORT) {
		warnf(events->warner,
		      "a process has a newer libbpfprof than this bpfprof can read, "
		      "so its zones are missing; upgrade bpfprof");
		return;
	}
	if (source->error) {
		warnf(events->warner,
		      "cannot map the ring of process %d (%s), so its zones are missing",
		      source->pid, strerror(-source->error));
		return;
	}
	if (source->ring.is_damaged || (has_ended && shared_ring_has_more(&source->ring)))
		warnf(events->warner,
		      "process %d overwrote the memory of libbpfprof, so some of its zones are missing",
		      source->pid);
	if (source->dropped)
		warnf(events->warner,
		      "process %d dropped %s zone events; trace less with BPFPROF_TRACE_MIN_DURATION=5us, "
		      "or raise BPFPROF_TRACE_RING_KB",
		      source->pid, text_count(source->dropped).text);
	if (header->too_deep)
		warnf(events->warner,
		      "left out %s calls or zones of process %d, nested deeper than %d",
		      text_count(header->too_deep).text, source->pid, RING_MAX_LEVEL);
	if (header->unbalanced)
		warnf(events->warner,
		      "ignored %s of the calls to bpfprof_zone_end() in process %d: "
		      "end a zone once, on the thread that began it",
		      text_count(header->unbalanced).text, source->pid);
}

static void free_source(struct ring_source *source)
{
	if (!source->error)
		shared_ring_close(&source->ring);
	free(source);
}

/* As of the horizon. */
static bool has_ended(const struct library_events *events, const struct ring_source *source)
{
	const struct traced_process *process =
		task_table_process_by_pid(events->marks.tasks, source->pid);

	if (!source->process_id)
		return !process && source->offered_at < events->horizon;
	return source->error || !process || process->process.id != source->process_id ||
	       process->executed_at > source->ring.opened_at ||
	       (source->closed_at && source->closed_at <= events->horizon);
}

/* Everything up to the horizon has been sent. */
static void finish_round(struct library_events *events, bool is_last, uint64_t time)
{
	struct event loss = { .type = EVENT_LOSS,
			      .time = time,
			      .loss = { LOSS_ZONES, events->lost,
					MIN(events->last_horizon, time) } };
	size_t kept = 0;

	vector_for_each(item, &events->sources) {
		struct ring_source *source = *item;
		bool ended = has_ended(events, source);

		if (!ended && !is_last && !source->ring.is_damaged) {
			events->sources.items[kept++] = source;
			continue;
		}
		if (source->process_id) {
			marks_end_ring(&events->marks, &source->ring, time);
			tell_about(events, source, ended);
		}
		free_source(source);
	}
	events->sources.count = kept;
	events->ready.count = 0;
	if (events->lost)
		sink_add(events->marks.sink, &loss);
	events->lost = 0;
	if (events->marks.functions.count > MAX_FUNCTION_NAMES)
		marks_forget_names(&events->marks);
}

void library_events_advance(struct library_events *events, uint64_t time)
{
	if (time > events->horizon && events->offers.listener >= 0) {
		send_until(events, events->horizon);
		finish_round(events, false, events->horizon);
		events->last_horizon = events->horizon;
		events->horizon = MAX(kernel_now(events), time);
		ring_offers_collect(&events->offers, take_offer, events);
		vector_for_each(source, &events->sources)
			poll_source(events, *source);
	}
	send_until(events, time);
}

void library_events_finish(struct library_events *events, uint64_t time)
{
	library_events_advance(events, time);
	finish_round(events, true, time);
}

static void watch_lifecycle(struct sink *sink, const struct event *event)
{
	struct library_events *events = CONTAINER_OF(sink, struct library_events, lifecycle);

	if (event->type == EVENT_END || event->type == EVENT_EXEC)
		marks_end_thread(&events->marks, event->thread, event->time);
	sink_add(events->marks.sink, event);
}

void library_events_notice_process(struct library_events *events, pid_t pid)
{
	vector_for_each(source, &events->sources) {
		if (!(*source)->process_id && (*source)->pid == pid)
			poll_source(events, *source);
	}
}

void library_events_init(struct library_events *events, int listener, struct task_table *tasks,
			 struct sink *sink, const struct warner *warner)
{
	*events = (struct library_events){ .lifecycle.add = watch_lifecycle,
					   .marks = { .tasks = tasks, .sink = sink },
					   .offers.listener = listener,
					   .warner = warner };
}

void library_events_free(struct library_events *events)
{
	vector_for_each(source, &events->sources)
		free_source(*source);
	vector_free(&events->sources);
	vector_free(&events->ready);
	ring_offers_free(&events->offers);
	marks_free(&events->marks);
}
