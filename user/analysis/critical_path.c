#include "analysis/critical_path.h"

#include "base/clock.h"

/* A thread that is killed needs no more than this to get to its exit. */
#define MOST_TIME_TO_DIE_NS (2 * NS_PER_MS)

enum {
	NEAR_SPANS = 8,
};

/* Where the walk comes back to, after it has explained a wait for a lock. */
struct detour {
	uint32_t thread;
	uint64_t time;
};

/* A thread that the walk may start on, and the end of its last span. */
struct candidate {
	uint64_t end;
	uint32_t thread;
};

struct candidates {
	struct candidate *items;
	size_t count;
	size_t capacity;
};

struct walk {
	struct critical_path *path;
	const struct timeline *timeline;
	/* The last ends latest. */
	struct candidates *candidates;
	uint64_t from;
	/* The walk has explained everything after this. */
	uint64_t time;
	/* The last has the latest time. */
	VECTOR(struct detour) detours;
	/* By thread: the time of the walk's last step on it. */
	uint64_t *visits;
	/* By thread: every span from this index on ends at the walk's time or later. */
	size_t *cursors;
};

/* Finds the span that holds the moment before the walk's time. Returns false if the thread was not
 * watched then. */
static bool span_before(const struct walk *walk, uint32_t number, struct span *span)
{
	const struct timeline_thread *thread = &walk->timeline->threads.items[number];
	size_t *cursor = &walk->cursors[number];

	/* The walk only goes back, and mostly not far. */
	for (int tries = 0; *cursor && thread_span(thread, *cursor - 1).end >= walk->time; tries++)
		*cursor = tries < NEAR_SPANS ? *cursor - 1
					     : thread_span_after(thread, walk->time - 1);
	if (*cursor == thread->spans.count)
		return false;
	*span = thread_span(thread, *cursor);
	return span->start < walk->time;
}

/* It may be waiting itself, if that ends before `until`. Only lost events make a sleeper look like
 * a waker, and two such could form a ring. */
static bool can_hand_over_to(const struct walk *walk, uint32_t number, uint64_t until)
{
	struct span span;

	return span_before(walk, number, &span) &&
	       (span.state != INTERVAL_WAITING || span.end < until);
}

static uint64_t next_stop(const struct walk *walk)
{
	return walk->detours.count ? vector_last(&walk->detours)->time : walk->from;
}

static void add_step(struct chunk_store *store, struct chunk_list *steps, struct path_step step)
{
	struct path_step *later = chunk_list_last(steps, &step_codec);

	if (later && later->thread == step.thread && later->start == step.end)
		later->start = step.start;
	else
		*(struct path_step *)chunk_list_add(steps, store, &step_codec) = step;
}

static void step_back_to(struct walk *walk, uint32_t thread, uint64_t time)
{
	struct path_step step = { MAX(time, next_stop(walk)), walk->time, thread };
	struct critical_path *path = walk->path;

	path->ns_by_thread[thread] += step.end - step.start;
	if (path->steps_by_thread) {
		add_step(walk->timeline->store, &path->steps, step);
		add_step(walk->timeline->store, &path->steps_by_thread[thread], step);
	}
	walk->time = step.start;
}

/* When a process exits, its other threads are killed, and the last to go tells the parent. One that
 * was running gets no wake-up that would show this. Returns the main thread if the walk is in such
 * a death, or else 0. If another thread called exit, it woke the main thread. */
static uint32_t killer_of(const struct walk *walk, const struct timeline_thread *thread)
{
	uint32_t number = walk->timeline->processes.items[thread->process].main_thread;
	const struct timeline_thread *main = &walk->timeline->threads.items[number];
	uint64_t own_ns = 0;

	if (!thread->exited || thread->exit_time > walk->time || thread == main || !main->exited ||
	    main->exit_time > walk->time || main->exit_time < thread->start)
		return 0;
	if (thread->exit_time <= main->exit_time)
		return number;
	thread_for_each_span(span, thread, main->exit_time, thread->exit_time) {
		if (span->state != INTERVAL_RUNNABLE)
			own_ns += span_overlap(span, main->exit_time, thread->exit_time);
		if (own_ns > MOST_TIME_TO_DIE_NS)
			return 0;
	}
	return number;
}

/* Returns the thread to go on with. */
static uint32_t pass_over_death(struct walk *walk, uint32_t number)
{
	uint32_t killer = killer_of(walk, &walk->timeline->threads.items[number]);

	if (!killer)
		return number;
	if (walk->timeline->threads.items[killer].end < walk->time)
		step_back_to(walk, number, walk->timeline->threads.items[killer].end);
	return killer;
}

/* A lock's holder matters only while it is waited for: had the waiter come sooner, it would not
 * have met this holder. Otherwise one collision would give a bystander the rest of the path. */
static uint32_t hand_over(struct walk *walk, uint32_t waiter, const struct span *wait)
{
	if (wait->is_contention && wait->start > next_stop(walk))
		vector_push(&walk->detours, (struct detour){ waiter, wait->start });
	return pass_over_death(walk, wait->waker);
}

/* Returns the thread to go on with; 0 if nothing is known to have led to this one. */
static uint32_t take_step(struct walk *walk, uint32_t number)
{
	const struct timeline_thread *thread = &walk->timeline->threads.items[number];
	struct span found;
	const struct span *span = span_before(walk, number, &found) ? &found : NULL;
	/* Threads can lead back to each other, as when a dying one wakes its killer. */
	bool is_in_ring = walk->visits[number] == walk->time;

	walk->visits[number] = walk->time;
	if (is_in_ring && !span)
		return 0;
	if (!span)
		return walk->time <= thread->start && can_hand_over_to(walk, thread->creator, 0)
			       ? thread->creator
			       : 0;
	if (!is_in_ring && span->state == INTERVAL_WAITING &&
	    can_hand_over_to(walk, span->waker, span->end))
		return hand_over(walk, number, span);
	step_back_to(walk, number, span->start);
	return number;
}

static void follow(struct walk *walk, uint32_t number)
{
	number = pass_over_death(walk, number);
	while (walk->time > walk->from && (number || walk->detours.count)) {
		if (!number)
			step_back_to(walk, vector_last(&walk->detours)->thread, next_stop(walk));
		if (walk->time == next_stop(walk))
			number = walk->detours.items[--walk->detours.count].thread;
		else
			number = take_step(walk, number);
	}
}

/* The latest time, up to the walk's, at which the thread was watched; 0 if there is none. */
static uint64_t last_watched(const struct walk *walk, uint32_t number)
{
	struct span span;

	if (span_before(walk, number, &span))
		return walk->time;
	if (!walk->cursors[number])
		return 0;
	return thread_span(&walk->timeline->threads.items[number], walk->cursors[number] - 1).end;
}

static uint64_t running_ns(const struct walk *walk, uint32_t number)
{
	const struct timeline_thread *thread = &walk->timeline->threads.items[number];
	uint64_t ns = 0;

	if (thread_is_within(thread, walk->from, walk->time))
		return thread->ns[INTERVAL_RUNNING];
	thread_for_each_span(span, thread, walk->from, walk->time) {
		if (span->state == INTERVAL_RUNNING)
			ns += span_overlap(span, walk->from, walk->time);
	}
	return ns;
}

struct start {
	uint64_t time;
	uint64_t running_ns;
	uint32_t thread;
};

static bool is_better(const struct start *one, const struct start *other)
{
	if (one->time != other->time)
		return one->time > other->time;
	if (one->running_ns != other->running_ns)
		return one->running_ns > other->running_ns;
	return one->thread < other->thread;
}

static bool is_root(const struct timeline *timeline, uint32_t thread)
{
	return !timeline->processes.items[timeline->threads.items[thread].process].parent;
}

/* Of the threads that were watched latest, the busiest. Moves the walk to that time.
 *
 * Short threads whose creator was not recorded each need a start of their own. So this looks at
 * none that ended too soon, and drops those that the walk has left behind. */
static uint32_t choose_start(struct walk *walk, bool roots_only)
{
	struct candidates *candidates = walk->candidates;
	struct start best = { .time = walk->from };
	size_t unseen = candidates->count;
	size_t kept = 0;

	for (; unseen && candidates->items[unseen - 1].end >= best.time; unseen--) {
		struct start start = { .thread = candidates->items[unseen - 1].thread };

		start.time = last_watched(walk, start.thread);
		if (!start.time)
			candidates->items[unseen - 1].thread = 0;
		if (start.time <= walk->from || start.time < best.time ||
		    (roots_only && !is_root(walk->timeline, start.thread)))
			continue;
		start.running_ns = running_ns(walk, start.thread);
		if (is_better(&start, &best))
			best = start;
	}
	for (size_t index = unseen; index < candidates->count; index++) {
		if (candidates->items[index].thread)
			candidates->items[unseen + kept++] = candidates->items[index];
	}
	candidates->count = unseen + kept;
	if (best.thread)
		walk->time = best.time;
	return best.thread;
}

static void walk_recording(struct walk *walk, bool roots_first)
{
	uint32_t thread = roots_first ? choose_start(walk, true) : 0;

	if (!thread)
		thread = choose_start(walk, false);
	while (thread) {
		struct span span;
		bool is_watched = span_before(walk, thread, &span);
		uint64_t time = walk->time;

		follow(walk, thread);
		/* It led nowhere, and would be chosen again. */
		if (walk->time == time)
			step_back_to(walk, thread, is_watched ? span.start : walk->from);
		thread = walk->time > walk->from ? choose_start(walk, false) : 0;
	}
}

static int compare_candidates(const void *left, const void *right)
{
	return COMPARE(((const struct candidate *)left)->end,
		       ((const struct candidate *)right)->end);
}

static struct candidates list_candidates(const struct timeline *timeline, const bool *starts)
{
	struct candidates candidates = { 0 };

	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];

		if (thread->spans.count && (!starts || starts[number]))
			vector_push(
				&candidates,
				(struct candidate){
					thread_span(thread, thread->spans.count - 1).end, number });
	}
	vector_sort(&candidates, compare_candidates);
	return candidates;
}

static void walk_recordings(struct critical_path *path, const struct timeline *timeline,
			    const bool *starts, uint64_t from, uint64_t to)
{
	struct candidates candidates = list_candidates(timeline, starts);
	AUTO_FREE uint64_t *visits = must_calloc(timeline->threads.count, sizeof(*visits));
	AUTO_FREE size_t *cursors = must_calloc(timeline->threads.count, sizeof(*cursors));

	for (size_t thread = 0; thread < timeline->threads.count; thread++)
		cursors[thread] = timeline->threads.items[thread].spans.count;
	for (size_t left = timeline->recordings.count; left; left--) {
		const struct timeline_recording *recording = &timeline->recordings.items[left - 1];
		struct walk walk = {
			.path = path,
			.timeline = timeline,
			.candidates = &candidates,
			.from = MAX(from, recording->start),
			.time = MIN(to, recording->end),
			.visits = visits,
			.cursors = cursors,
		};
		/* A child that the command left running did not hold up its end. */
		bool roots_first = recording_saw_target_end(&recording->facts) && !starts &&
				   walk.time == recording->end;

		if (walk.time > walk.from)
			walk_recording(&walk, roots_first);
		vector_free(&walk.detours);
	}
	vector_free(&candidates);
}

void critical_path_find(struct critical_path *path, const struct timeline *timeline,
			const bool *starts, uint64_t from, uint64_t to, enum path_detail detail)
{
	size_t count = timeline->threads.count;

	*path = (struct critical_path){ .ns_by_thread = must_calloc(count, sizeof(uint64_t)),
					.thread_count = count };
	if (detail == PATH_STEPS)
		path->steps_by_thread = must_calloc(count, sizeof(*path->steps_by_thread));
	if (detail != PATH_NOTHING)
		walk_recordings(path, timeline, starts, from, to);
}

void critical_path_free(struct critical_path *path)
{
	for (size_t thread = 0; path->steps_by_thread && thread < path->thread_count; thread++)
		chunk_list_free(&path->steps_by_thread[thread]);
	free(path->steps_by_thread);
	chunk_list_free(&path->steps);
	free(path->ns_by_thread);
}
