#include "record/closing_notes.h"

#include "base/text.h"
#include "record/unfinished_waits.h"

void event_tally_add(struct event_tally *tally, const struct event *event)
{
	tally->samples += event->type == EVENT_SAMPLE;
	tally->switches += event->type == EVENT_SWITCH_OUT;
	tally->threads_begun += event->type == EVENT_BEGIN;
	if (event->type != EVENT_LOSS)
		return;
	tally->lost += event->loss.count;
	if (event->loss.kind != LOSS_ZONES)
		tally->lost_in_kernel += event->loss.count;
}

static bool is_attach(const struct target_request *request)
{
	return request->kind == TARGET_PROCESSES || request->kind == TARGET_NAME;
}

static void explain_no_samples(const struct ended_recording *ended, const struct warner *warner)
{
	const struct recording *recording = ended->recording;
	const struct target_request *request = ended->target->request;
	bool is_empty = !ended->tally->threads_begun;

	if (is_empty && request->thread_globs.count)
		warnf(warner, "nothing was recorded: no thread's name matched --thread; "
			      "list names with: ps -T -p PID");
	else if (is_empty && request->kind == TARGET_CGROUP)
		warnf(warner, "nothing was recorded: no process was in %s",
		      ended->target->description);
	else if (is_empty)
		warnf(warner,
		      "nothing was recorded: the target ended before it ran any code of its own");
	else if (!is_attach(request) || !recording->has_scheduler_events)
		warnf(warner, "no samples: the target was on no CPU at any tick, one every %s; %s",
		      text_duration(recording->period_ns).text,
		      recording->has_scheduler_events
			      ? "its waits were recorded, and -F samples more often"
			      : "raise -F, or leave out --cpu-only to see what it waits for");
}

void give_closing_notes(const struct ended_recording *ended, const struct warner *warner)
{
	enum recording_ending ending = ended->recording->ending;
	const struct event_tally *tally = ended->tally;
	size_t left_running = ended->tasks->live_processes;

	/* A recording that is given up needs no explanations beside its error. */
	if (ending == ENDING_UNFINISHED)
		return;
	if (is_attach(ended->target->request) &&
	    (ending == ENDING_DURATION || ending == ENDING_SIGNAL))
		find_unfinished_waits(ended->tasks, ended->catalog, ended->recording);
	if (!tally->samples && !tally->lost)
		explain_no_samples(ended, warner);
	if (tally->lost_in_kernel)
		warnf(warner,
		      "lost %s events that came faster than they could be stored, or that the "
		      "kernel skipped; try --cpu-only, a lower -F or a faster output",
		      text_count(tally->lost_in_kernel).text);
	if ((ending == ENDING_COMMAND || ending == ENDING_TARGET_GONE) && left_running &&
	    !tally->lost)
		warnf(warner,
		      "the recording ended with its target; "
		      "%zu %s that it started %s still running",
		      left_running, text_plural(left_running, "process", "processes"),
		      text_plural(left_running, "was", "were"));
}
