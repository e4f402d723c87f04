#include "analysis/thread_states.h"

#include <string.h>

#include "base/memory.h"

const char *const interval_kind_names[INTERVAL_KIND_COUNT] = {
	[INTERVAL_RUNNING] = "running",
	[INTERVAL_RUNNABLE] = "runnable",
	[INTERVAL_WAITING] = "waiting",
	[INTERVAL_UNKNOWN] = "unknown",
};

enum wait_kind interval_wait_kind(const struct interval *interval, enum wait_kind blocked_on)
{
	if (interval->kind == INTERVAL_WAITING)
		return interval->state == THREAD_STOPPED ? WAIT_STOPPED : blocked_on;
	if (interval->kind != INTERVAL_RUNNABLE)
		return WAIT_OTHER;
	if (interval->queued)
		return WAIT_QUEUED;
	return interval->state == THREAD_THROTTLED ? WAIT_THROTTLED : WAIT_PREEMPTED;
}

const char *waker_text(const struct waker *waker)
{
	if (waker->source == WAKE_TIMER)
		return "a timer";
	if (waker->source == WAKE_INTERRUPT)
		return "an interrupt";
	return *waker->name ? waker->name : "a thread";
}

struct thread_track {
	struct interval open;
	/* A wake-up that came while it ran either prevented a sleep, or preceded the switch-out of
	 * the sleep that it ends. It was the latter if the thread next runs without another. */
	struct waker early_waker;
	/* Of the first sample since it left the CPU, which shows that a switch is missing; or 0. */
	uint64_t seen_running;
	uint64_t exit_time;
};

static uint64_t label_of(struct thread_states *states, const struct event *event)
{
	return states->label ? states->label(states, event) : 0;
}

static void change_to(struct thread_states *states, struct thread_track *track,
		      enum interval_kind kind, uint64_t time)
{
	track->open.end = MAX(time, track->open.start);
	if (track->open.end > track->open.start && states->interval_ended)
		states->interval_ended(states, &track->open);
	track->open.kind = kind;
	track->open.start = track->open.end;
	track->seen_running = 0;
}

void thread_states_end(struct thread_states *states, uint32_t thread_id, uint64_t time)
{
	struct thread_track *track = hash_map_get_pointer(&states->threads, thread_id);

	if (!track)
		return;
	change_to(states, track, INTERVAL_UNKNOWN, time);
	hash_map_remove(&states->threads, thread_id);
	free(track);
}

static enum interval_kind kind_of(enum thread_state state)
{
	if (state == THREAD_RUNNING)
		return INTERVAL_RUNNING;
	return state == THREAD_RUNNABLE || state == THREAD_THROTTLED ? INTERVAL_RUNNABLE
								     : INTERVAL_WAITING;
}

static struct thread_track *track_of(struct thread_states *states, const struct event *event)
{
	struct thread_track *track = hash_map_get_pointer(&states->threads, event->thread->id);

	if (!track) {
		track = must_calloc(1, sizeof(*track));
		track->open.thread_id = event->thread->id;
		track->open.start = event->time;
		track->open.kind =
			event->type == EVENT_SAMPLE ? INTERVAL_RUNNING : INTERVAL_UNKNOWN;
		hash_map_set_pointer(&states->threads, event->thread->id, track);
	}
	memcpy(track->open.thread_name, event->thread->name, THREAD_NAME_BYTES);
	return track;
}

static void begin(struct thread_states *states, struct thread_track *track,
		  const struct event *event)
{
	change_to(states, track, kind_of(event->state), event->time);
	track->open.state = event->state;
	track->open.queued = true;
	track->open.off_cpu_since = event->begin_reason == BEGIN_CREATED ? event->time : 0;
}

static void start_run(struct thread_states *states, struct thread_track *track, uint64_t time)
{
	if (track->open.kind == INTERVAL_WAITING && track->early_waker.known) {
		track->open.kind = INTERVAL_RUNNABLE;
		track->open.queued = true;
		track->open.waker = track->early_waker;
	}
	if (interval_is_off_cpu(&track->open) && states->off_cpu_ended) {
		track->open.end = MAX(time, track->open.start);
		states->off_cpu_ended(states, &track->open);
	}
	change_to(states, track, INTERVAL_RUNNING, time);
	track->open.label = track->open.labels = track->open.resource = track->open.rival = 0;
	track->open.waker = track->early_waker = (struct waker){ 0 };
}

/* The switch-in was not traced. The run then began within one period of its first sample, or of its
 * end if it has none. */
static void start_untraced_run(struct thread_states *states, struct thread_track *track,
			       uint64_t end)
{
	states->missing_switches++;
	start_run(states, track, track->seen_running ? track->seen_running : end);
}

static void switch_in(struct thread_states *states, struct thread_track *track,
		      const struct event *event)
{
	if (event->after_loss)
		track->open.kind = INTERVAL_UNKNOWN;
	track->open.rival = event->after_loss ? 0 : event->resource;
	start_run(states, track, event->time);
	track->open.cpu = event->cpu;
}

static void describe_wait(struct thread_states *states, struct thread_track *track,
			  const struct event *event)
{
	track->open.label = label_of(states, event);
	track->open.labels = event->labels;
	track->open.resource = event->resource;
}

static void switch_out(struct thread_states *states, struct thread_track *track,
		       const struct event *event)
{
	if (event->after_loss)
		track->open.kind = INTERVAL_UNKNOWN;
	if (interval_is_off_cpu(&track->open))
		start_untraced_run(states, track, event->time);
	if (event->state == THREAD_DEAD) {
		thread_states_end(states, event->thread->id, event->time);
		return;
	}
	track->open.cpu = event->cpu;
	change_to(states, track, kind_of(event->state), event->time);
	track->open.state = event->state;
	track->open.queued = false;
	track->open.off_cpu_since = track->open.start;
	describe_wait(states, track, event);
	track->open.waker = (struct waker){ 0 };
}

static void wake(struct thread_states *states, struct thread_track *track,
		 const struct event *event)
{
	struct waker waker = { .known = true,
			       .source = event->source,
			       .label = label_of(states, event) };

	if (event->other) {
		waker.thread_id = event->other->id;
		waker.pid = event->other->process->pid;
		waker.tid = event->other->tid;
		waker.outside = event->other->outside;
		memcpy(waker.name, event->other->name, THREAD_NAME_BYTES);
	}
	if (track->open.kind == INTERVAL_RUNNING) {
		track->early_waker = waker;
	} else if (track->open.kind != INTERVAL_RUNNABLE && !track->seen_running) {
		track->open.waker = waker;
		track->open.resource = event->resource ? event->resource : track->open.resource;
		change_to(states, track, INTERVAL_RUNNABLE, event->time);
		track->open.queued = true;
	}
}

static void stop(struct thread_states *states, uint64_t time)
{
	hash_map_for_each(entry, &states->threads) {
		struct thread_track *track = entry->pointer;
		uint64_t end = track->exit_time ? track->exit_time : time;

		/* Only a thread's next switch would tell whether the lost events were its own. */
		if (states->losses_until && track->open.start <= states->losses_until)
			change_to(states, track, INTERVAL_UNKNOWN, MIN(states->losses_since, end));
		else if (track->seen_running)
			start_untraced_run(states, track, end);
		change_to(states, track, INTERVAL_UNKNOWN, end);
	}
	thread_states_free(states);
	states->losses_until = 0;
}

void thread_states_add(struct thread_states *states, const struct event *event)
{
	struct thread_track *track;

	if (event->type == EVENT_START)
		states->has_scheduler_events = event->recording->has_scheduler_events;
	if (event->type == EVENT_STOP)
		stop(states, event->time);
	if (event->type == EVENT_LOSS &&
	    (event->loss.kind == LOSS_SWITCHES || event->loss.kind == LOSS_WAKES)) {
		if (!states->losses_until)
			states->losses_since = event->loss.since;
		states->losses_until = event->time;
	}
	/* A switch settles it for a recording whose metadata is lost. */
	states->has_scheduler_events |= event->type == EVENT_SWITCH_OUT;
	if (!event->thread || event_is_mark(event) || event->type == EVENT_VALUE ||
	    !states->has_scheduler_events)
		return;
	track = track_of(states, event);
	if (track->exit_time || event->type == EVENT_END)
		track->exit_time = event->time;

	if (event->type == EVENT_BEGIN)
		begin(states, track, event);
	else if (event->type == EVENT_SWITCH_IN)
		switch_in(states, track, event);
	else if (event->type == EVENT_SWITCH_OUT)
		switch_out(states, track, event);
	else if (event->type == EVENT_WAKE)
		wake(states, track, event);
	else if (event->type == EVENT_SAMPLE && interval_is_off_cpu(&track->open) &&
		 !track->seen_running)
		track->seen_running = event->time;
	else if (event->type == EVENT_ASLEEP && track->open.kind != INTERVAL_RUNNING &&
		 !track->open.label)
		describe_wait(states, track, event);
	else if (event->type == EVENT_END && event->end.reason == END_UNMATCHED)
		thread_states_end(states, event->thread->id, event->time);
}

struct interval thread_states_peek(const struct thread_states *states, uint32_t thread_id,
				   uint64_t now)
{
	const struct thread_track *track = hash_map_get_pointer(&states->threads, thread_id);
	struct interval open = { .kind = INTERVAL_UNKNOWN, .thread_id = thread_id };

	if (track) {
		open = track->open;
		open.end = MAX(track->seen_running ? track->seen_running : now, open.start);
	}
	return open;
}

void thread_states_relabel(struct thread_states *states,
			   void (*relabel)(struct thread_states *states, struct interval *open))
{
	hash_map_for_each(entry, &states->threads)
		relabel(states, &((struct thread_track *)entry->pointer)->open);
}

bool thread_states_is_running(const struct thread_states *states, uint32_t thread_id)
{
	const struct thread_track *track = hash_map_get_pointer(&states->threads, thread_id);

	return track && (track->open.kind == INTERVAL_RUNNING || track->seen_running);
}

void thread_states_free(struct thread_states *states)
{
	hash_map_free_with_pointers(&states->threads);
}
