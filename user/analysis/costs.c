/* Turns a selection's samples, spans, values and zones into weighted stacks. */
#include "analysis/selection.h"

struct visit {
	const struct selection *selection;
	const struct timeline_thread *thread;
	uint32_t number;
	cost_visitor *visitor;
	void *context;
	/* Otherwise each cost comes with its weight. */
	bool weighs_time;

	/* Running time, and the samples that it is yet to be spread over. */
	uint64_t running_ns;
	uint64_t samples;
	bool is_sampled;
	uint64_t last_time;
	/* The first sample that the spans have not passed. */
	size_t next_sample;
};

typedef void span_visitor(struct visit *visit, const struct span *span, uint64_t from, uint64_t to);

/* Takes a pointer: copying a cost that was only just written stalls the processor. */
static inline void emit(struct visit *visit, struct cost *cost)
{
	const struct selection *selection = visit->selection;

	if (selection->passing_stacks &&
	    !selection->passing_stacks[selection_stack_with(selection, cost->stack, cost->labels)])
		return;
	cost->thread = visit->number;
	cost->thread_name = thread_name_at(visit->thread, cost->time);
	if (visit->weighs_time)
		cost->weight = cost->ns;
	visit->visitor(visit->context, cost);
}

static inline void emit_sample(struct visit *visit, size_t index, uint64_t ns)
{
	struct sample sample = thread_sample(visit->thread, index);

	emit(visit, &(struct cost){ .stack = sample.stack,
				    .labels = sample.labels,
				    .time = sample.time,
				    .weight = 1,
				    .ns = ns,
				    .sample = &sample });
}

static void visit_cpu(struct visit *visit)
{
	const struct selection *selection = visit->selection;
	uint64_t period_ns = thread_recording(selection->timeline, visit->thread)->period_ns;
	/* The capture's last moment is inside it. */
	size_t end = thread_samples_before(
		visit->thread, selection->to + (selection->to == selection->timeline->end));

	for (size_t index = thread_samples_before(visit->thread, selection->from); index < end;
	     index++)
		emit_sample(visit, index, period_ns);
}

/* Inlined, so that `take` is too. */
static __always_inline void visit_spans_between(struct visit *visit, uint64_t from, uint64_t to,
						span_visitor *take)
{
	visit->next_sample = thread_samples_before(visit->thread, from);
	thread_for_each_span(span, visit->thread, from, to)
		take(visit, span, MAX(span->start, from), MIN(span->end, to));
}

static __always_inline void visit_spans(struct visit *visit, span_visitor *take)
{
	const struct selection *selection = visit->selection;
	const struct chunk_list *steps;

	if (!selection_view(selection)->follows_path) {
		visit_spans_between(visit, selection->from, selection->to, take);
		return;
	}
	steps = &selection->path.steps_by_thread[visit->number];
	for (size_t index = 0; index < steps->count; index++) {
		struct path_step step = path_step(steps, index);

		visit_spans_between(visit, step.start, step.end, take);
	}
}

static inline void emit_wait(struct visit *visit, const struct span *span, uint64_t from,
			     uint64_t to)
{
	uint32_t stack = span->state == INTERVAL_UNKNOWN ? visit->selection->timeline->unknown_stack
							 : span->stack;

	if (span->state != INTERVAL_RUNNING)
		emit(visit, &(struct cost){ .stack = stack,
					    .labels = span->labels,
					    .time = from,
					    .ns = to - from,
					    .span = span });
}

static void emit_unsampled(struct visit *visit, uint64_t time, uint64_t ns)
{
	visit->running_ns -= ns;
	emit(visit, &(struct cost){ .stack = visit->selection->timeline->unsampled_stack,
				    .time = time,
				    .ns = ns });
}

/* Moves on to the next sample in the range. Returns false if there is none. */
static bool has_sample_between(struct visit *visit, uint64_t from, uint64_t to)
{
	const struct timeline_thread *thread = visit->thread;

	for (; visit->next_sample < thread->samples.count; visit->next_sample++) {
		uint64_t time = thread_sample(thread, visit->next_sample).time;

		if (time >= from)
			return time < to;
	}
	return false;
}

static void count_running(struct visit *visit, const struct span *span, uint64_t from, uint64_t to)
{
	if (span->state != INTERVAL_RUNNING)
		return;
	visit->running_ns += to - from;
	for (; has_sample_between(visit, from, to); visit->next_sample++)
		visit->samples++;
}

/* A sample can stand for little more than its period, and never for time that is not sampled. */
static uint64_t max_sample_ns(const struct visit *visit)
{
	const struct recording *recording =
		thread_recording(visit->selection->timeline, visit->thread);

	return recording->period_ns * (recording->has_kernel_time ? 2 : 1);
}

static void emit_span(struct visit *visit, const struct span *span, uint64_t from, uint64_t to)
{
	visit->last_time = to - 1;
	if (span->state != INTERVAL_RUNNING) {
		emit_wait(visit, span, from, to);
	} else if (!visit->is_sampled) {
		emit_unsampled(visit, from, to - from);
	} else {
		for (; has_sample_between(visit, from, to); visit->next_sample++) {
			uint64_t ns = MIN(visit->running_ns / visit->samples, max_sample_ns(visit));

			visit->running_ns -= ns;
			visit->samples--;
			emit_sample(visit, visit->next_sample, ns);
		}
	}
}

static void emit_wait_or_count(struct visit *visit, const struct span *span, uint64_t from,
			       uint64_t to)
{
	visit->last_time = to - 1;
	if (span->state == INTERVAL_RUNNING)
		visit->running_ns += to - from;
	else
		emit_wait(visit, span, from, to);
}

static void visit_wait(struct visit *visit)
{
	visit_spans(visit, emit_wait);
}

static void visit_wall(struct visit *visit)
{
	if (!visit->thread->spans.count) {
		visit_cpu(visit);
	} else if (visit->selection->lumps_running_time) {
		visit_spans(visit, emit_wait_or_count);
	} else {
		visit_spans(visit, count_running);
		visit->is_sampled = visit->samples;
		visit_spans(visit, emit_span);
	}
	if (visit->running_ns)
		emit_unsampled(visit, visit->last_time, visit->running_ns);
}

static void visit_values(struct visit *visit)
{
	const struct selection *selection = visit->selection;
	const struct chunk_list *values = &visit->thread->values;
	uint32_t kinds = selection_view(selection)->value_kinds;
	uint64_t end = selection->to + (selection->to == selection->timeline->end);
	size_t first = selection->from
			       ? chunk_list_count_up_to(values, &value_codec, selection->from - 1)
			       : 0;

	chunk_list_for_each_while(struct value, value, values, first, value->time < end) {
		if (kinds >> value->kind & 1 && value->amount > 0)
			emit(visit, &(struct cost){ .stack = value->stack,
						    .labels = value->labels,
						    .time = value->time,
						    .weight = value->amount,
						    .value = value });
	}
}

/* Gives the zone the time from the last one's up to `until`. */
static void emit_zone(struct visit *visit, const struct zone *zone, uint64_t until)
{
	uint64_t from = MAX(visit->last_time, visit->selection->from);
	uint64_t to = MIN(until, visit->selection->to);

	if (from < to)
		emit(visit, &(struct cost){ .stack = zone->stack, .time = from, .ns = to - from });
	visit->last_time = until;
}

struct open_zones {
	struct zone *items;
	size_t count;
	size_t capacity;
};

static void close_zones(struct visit *visit, struct open_zones *open, uint32_t depth)
{
	while (open->count > depth) {
		const struct zone *zone = &open->items[--open->count];

		emit_zone(visit, zone, zone->end);
	}
}

static void visit_zones(struct visit *visit)
{
	struct open_zones open = { 0 };

	thread_for_each_zone(zone, visit->thread) {
		close_zones(visit, &open, zone->depth);
		if (open.count)
			emit_zone(visit, vector_last(&open), zone->start);
		visit->last_time = zone->start;
		vector_push(&open, *zone);
	}
	close_zones(visit, &open, 0);
	vector_free(&open);
}

#define VISITOR(number, word, visitor, ...) visit_##visitor,

static void (*const visitors[VIEW_COUNT])(struct visit *visit) = { FOR_EACH_VIEW(VISITOR) };

void selection_visit_thread(const struct selection *selection, uint32_t thread,
			    cost_visitor *visitor, void *context)
{
	struct visit visit = {
		.selection = selection,
		.thread = &selection->timeline->threads.items[thread],
		.number = thread,
		.visitor = visitor,
		.context = context,
		.weighs_time = selection_view(selection)->unit->is_time,
	};

	if (selection_has_thread(selection, thread))
		visitors[selection->view](&visit);
}

void selection_visit(const struct selection *selection, cost_visitor *visitor, void *context)
{
	selection_for_each_thread(thread, selection)
		selection_visit_thread(selection, thread, visitor, context);
}
