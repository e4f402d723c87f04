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

struct thread_track {
	struct interval open;
	/* A wake-up can overtake the switch that it answers. Whether this one did shows when the
	 * thread next runs without another. */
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
	track->open.end = GREATER(time, track->open.start);
	if (track->open.end > track->open.start && states->interval_ended)
		states->interval_ended(states, &track->open);
	track->open.kind = kind;
	track->open.start = track->open.end;
	track->seen_running = 0;
}

static void end_track(struct thread_states *states, struct thread_track *track, uint64_t time)
{
	change_to(states, track, INTERVAL_UNKNOWN, time);
	hash_map_remove(&states->threads, track->open.thread_id);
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
}

static bool is_off_cpu(const struct thread_track *track)
{
	return track->open.kind == INTERVAL_WAITING || track->open.kind == INTERVAL_RUNNABLE;
}

static void start_run(struct thread_states *states, struct thread_track *track, uint64_t time)
{
	if (track->open.kind == INTERVAL_WAITING && track->early_waker.known) {
		track->open.kind = INTERVAL_RUNNABLE;
		track->open.queued = true;
		track->open.waker = track->early_waker;
	}
	change_to(states, track, INTERVAL_RUNNING, time);
	track->open.label = 0;
	track->open.waker = track->early_waker = (struct waker){ 0 };
}

/* A kernel may tell no tracer of a switch. The run then began within one period of its first
 * sample, or of its end if it has none. */
static void start_unannounced_run(struct thread_states *states, struct thread_track *track,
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
	start_run(states, track, event->time);
	track->open.cpu = event->cpu;
}

static void switch_out(struct thread_states *states, struct thread_track *track,
		       const struct event *event)
{
	if (event->after_loss)
		track->open.kind = INTERVAL_UNKNOWN;
	if (is_off_cpu(track))
		start_unannounced_run(states, track, event->time);
	if (event->state == THREAD_DEAD) {
		end_track(states, track, event->time);
		return;
	}
	track->open.cpu = event->cpu;
	change_to(states, track, kind_of(event->state), event->time);
	track->open.state = event->state;
	track->open.queued = false;
	track->open.label = label_of(states, event);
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
		waker.outside = event->other->outside;
		memcpy(waker.name, event->other->name, THREAD_NAME_BYTES);
	}
	if (track->open.kind == INTERVAL_RUNNING) {
		track->early_waker = waker;
	} else if (track->open.kind != INTERVAL_RUNNABLE && !track->seen_running) {
		track->open.waker = waker;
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
			change_to(states, track, INTERVAL_UNKNOWN,
				  LESSER(states->losses_since, end));
		else if (track->seen_running)
			start_unannounced_run(states, track, end);
		change_to(states, track, INTERVAL_UNKNOWN, end);
	}
	hash_map_free_with_pointers(&states->threads);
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
	if (!event->thread || event_is_mark(event) || !states->has_scheduler_events)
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
	else if (event->type == EVENT_SAMPLE && is_off_cpu(track) && !track->seen_running)
		track->seen_running = event->time;
	else if (event->type == EVENT_ASLEEP && track->open.kind != INTERVAL_RUNNING &&
		 !track->open.label)
		track->open.label = label_of(states, event);
	else if (event->type == EVENT_END && event->end.reason == END_UNMATCHED)
		end_track(states, track, event->time);
}
