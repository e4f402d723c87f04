#include "analysis/totals.h"

static void count_stack(struct totals *totals, enum stack_use use, uint32_t stack)
{
	/* The event has no stack at all. */
	if (stack == CUT_NONE)
		return;
	totals->stacks[use][stack_cut(totals->catalog, stack)]++;
}

/* Only live threads are remembered, so that a long recording's memory stays flat. A thread that a
 * filter let go stays remembered, since it may match again. */
static void count_thread(struct totals *totals, const struct event *event)
{
	uint32_t process_id = event->thread->process->id;
	uint64_t siblings = hash_map_get(&totals->live_threads_by_process, process_id);
	bool known = hash_map_get(&totals->live_threads, event->thread->id);

	if (event->type == EVENT_BEGIN && !known) {
		totals->threads++;
		totals->processes += !siblings;
		hash_map_set(&totals->live_threads, event->thread->id, true);
		hash_map_set(&totals->live_threads_by_process, process_id, siblings + 1);
	} else if (event->type == EVENT_END && known && event->end.reason == END_EXITED) {
		hash_map_remove(&totals->live_threads, event->thread->id);
		hash_map_set(&totals->live_threads_by_process, process_id,
			     siblings ? siblings - 1 : 0);
	}
}

/* Returns false if the event is none. */
static bool keep_finding(struct totals *totals, const struct event *event)
{
	AUTO_FREE char *text = finding_describe(totals->catalog, event);
	struct finding *data = NULL;

	if (!text)
		return false;
	if (event_is_value(event, VALUE_STILL_WAITING)) {
		data = arena_allocate(&totals->arena, sizeof(*data));
		*data = finding_decode(totals->catalog, event);
		data->resource.kind = arena_copy_text(&totals->arena, data->resource.kind);
		data->resource.name = arena_copy_text(&totals->arena, data->resource.name);
	}
	vector_push(&totals->findings,
		    (struct kept_finding){ arena_copy_text(&totals->arena, text), data });
	return true;
}

void totals_add(struct totals *totals, const struct event *event)
{
	if (event->type < EVENT_STORED_TYPES)
		totals->events[event->type]++;
	switch (event->type) {
	case EVENT_START:
		totals->period_ns = event->recording->period_ns;
		break;
	case EVENT_STOP:
		if (!totals->recordings++)
			totals->recording = recording_copy(event->recording, &totals->arena);
		totals->wall_ns += event->time - MIN(event->recording->start_ns, event->time);
		/* The next recording's threads have other ids. */
		hash_map_free(&totals->live_threads);
		hash_map_free(&totals->live_threads_by_process);
		break;
	case EVENT_SAMPLE:
		totals->cpu_ns += totals->period_ns;
		count_stack(totals, STACKS_OF_SAMPLES, event->stack);
		break;
	case EVENT_SWITCH_OUT:
		totals->preemptions +=
			event->state == THREAD_RUNNABLE || event->state == THREAD_THROTTLED;
		count_stack(totals, STACKS_OF_SLEEPS, event->stack);
		break;
	case EVENT_ASLEEP:
		count_stack(totals, STACKS_OF_SLEEPS, event->stack);
		break;
	case EVENT_WAKE:
		if (event->other && !event->other->outside)
			count_stack(totals, STACKS_OF_WAKERS, event->stack);
		break;
	case EVENT_BEGIN:
	case EVENT_END:
		count_thread(totals, event);
		break;
	case EVENT_LOSS:
		totals->lost[event->loss.kind] += event->loss.count;
		break;
	case EVENT_NOTE:
		if (!keep_finding(totals, event))
			vector_push(&totals->notes, arena_copy_text(&totals->arena, event->note));
		break;
	case EVENT_VALUE:
		totals->values[event->value.kind]++;
		keep_finding(totals, event);
		break;
	default:
		break;
	}
}

uint64_t totals_lost(const struct totals *totals)
{
	uint64_t lost = 0;

	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		lost += totals->lost[kind];
	return lost;
}

uint64_t totals_stacks_with(const struct totals *totals, enum cut_cause cause)
{
	uint64_t count = 0;

	for (int use = 0; use < STACK_USE_COUNT; use++)
		count += totals->stacks[use][cause];
	return count;
}

uint64_t totals_stacks(const struct totals *totals)
{
	uint64_t count = 0;

	for (int cause = 0; cause < CUT_CAUSE_COUNT; cause++)
		count += totals_stacks_with(totals, cause);
	return count;
}

void totals_free(struct totals *totals)
{
	vector_free(&totals->notes);
	vector_free(&totals->findings);
	hash_map_free(&totals->live_threads);
	hash_map_free(&totals->live_threads_by_process);
	arena_free(&totals->arena);
}
