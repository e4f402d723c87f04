#include "analysis/critical_path.h"

struct walk {
	struct critical_path *path;
	const struct timeline *timeline;
	const bool *starts;
	uint64_t from;
	/* The walk has explained everything after this. */
	uint64_t time;
};

/* The span that holds the moment before `time`; NULL if the thread was not watched then. */
static const struct span *span_before(const struct timeline_thread *thread, uint64_t time)
{
	size_t place = thread_span_after(thread, time - 1);

	if (place == thread->spans.count || thread->spans.items[place].start >= time)
		return NULL;
	return &thread->spans.items[place];
}

static bool can_hand_over_to(const struct walk *walk, uint32_t number)
{
	const struct span *span = span_before(&walk->timeline->threads.items[number], walk->time);

	/* Only lost events make a sleeper look like a waker, and two such could form a ring. */
	return span && span->state != INTERVAL_WAITING;
}

static void step_back_to(struct walk *walk, uint32_t thread, uint64_t time)
{
	struct path_step step = { GREATER(time, walk->from), walk->time, thread };
	struct path_step *later = walk->path->count ? vector_last(walk->path) : NULL;

	if (later && later->thread == thread && later->start == step.end)
		later->start = step.start;
	else
		vector_push(walk->path, step);
	walk->time = step.start;
}

/* Walks until the range's start, or until nothing is known to have led to a thread. */
static void follow(struct walk *walk, uint32_t number)
{
	while (walk->time > walk->from) {
		const struct timeline_thread *thread = &walk->timeline->threads.items[number];
		const struct span *span = span_before(thread, walk->time);

		if (!span &&
		    (walk->time > thread->start || !can_hand_over_to(walk, thread->creator)))
			return;
		if (!span)
			number = thread->creator;
		else if (span->state == INTERVAL_WAITING && span->end == walk->time &&
			 can_hand_over_to(walk, span->waker))
			number = span->waker;
		else
			step_back_to(walk, number, span->start);
	}
}

/* The latest time, up to the walk's, at which the thread was watched; 0 if it cannot start one. */
static uint64_t last_watched(const struct walk *walk, uint32_t number, const bool *starts)
{
	const struct timeline_thread *thread = &walk->timeline->threads.items[number];
	size_t begun = vector_count_up_to(&thread->spans, start, walk->time - 1);

	if (!begun || (starts && !starts[number]))
		return 0;
	return LESSER(thread->spans.items[begun - 1].end, walk->time);
}

static uint64_t running_ns(const struct walk *walk, uint32_t number)
{
	const struct timeline_thread *thread = &walk->timeline->threads.items[number];
	uint64_t ns = 0;

	thread_for_each_span(span, thread, walk->from, walk->time) {
		if (span->state == INTERVAL_RUNNING)
			ns += span_overlap(span, walk->from, walk->time);
	}
	return ns;
}

/* Of the threads that were watched latest, the busiest. Moves the walk to that time. */
static uint32_t choose_start(struct walk *walk, const bool *starts, bool roots_only)
{
	const struct timeline *timeline = walk->timeline;
	uint64_t best_time = walk->from;
	uint64_t best_ns = 0;
	uint32_t best = 0;

	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		const struct timeline_process *process =
			&timeline->processes.items[timeline->threads.items[number].process];
		uint64_t time = last_watched(walk, number, starts);
		uint64_t ns;

		if (time <= walk->from || time < best_time || (roots_only && process->parent))
			continue;
		ns = running_ns(walk, number);
		if (time > best_time || ns > best_ns) {
			best = number;
			best_time = time;
			best_ns = ns;
		}
	}
	if (best)
		walk->time = best_time;
	return best;
}

static void walk_recording(struct walk *walk, const struct timeline_recording *recording)
{
	/* A child that the command left running did not hold up its end. */
	bool target_ended = recording->facts.ending == ENDING_COMMAND ||
			    recording->facts.ending == ENDING_TARGET_GONE;
	bool roots_only = target_ended && !walk->starts && walk->time == recording->end;
	uint32_t thread = choose_start(walk, walk->starts, roots_only);

	if (!thread && roots_only)
		thread = choose_start(walk, NULL, false);
	while (thread) {
		follow(walk, thread);
		thread = walk->time > walk->from ? choose_start(walk, walk->starts, false) : 0;
	}
}

void critical_path_find(struct critical_path *path, const struct timeline *timeline,
			const bool *starts, uint64_t from, uint64_t to)
{
	for (size_t left = timeline->recordings.count; left; left--) {
		const struct timeline_recording *recording = &timeline->recordings.items[left - 1];
		struct walk walk = {
			.path = path,
			.timeline = timeline,
			.starts = starts,
			.from = GREATER(from, recording->start),
			.time = LESSER(to, recording->end),
		};

		if (walk.time > walk.from)
			walk_recording(&walk, recording);
	}
	vector_reverse(path);
}
