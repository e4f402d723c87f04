/* The page's spans, samples and zones. user/viewer/events.js reads them.
 *
 * Spans, each at its end, and samples go in one order of time across all threads. Steps of time are
 * then small, and an event's thread is mostly one that was named just before: together that takes a
 * third less space than thread after thread would. */
#include "export/html.h"

enum {
	/* After the states of a span: a gap between spans, and a sample. */
	KIND_ABSENT = INTERVAL_KIND_COUNT,
	KIND_SAMPLE,
	KIND_COUNT,
	/* A shape is a kind, whether a span repeats the last one's wait, and its wake source. */
	SHAPE_REPEATS = 8,
	SHAPE_SOURCE_SHIFT = 4,
	RECENT_MENTIONS = 128,
	PROGRESS_STRIDE = 4096,
};

enum column {
	SHAPES,
	FAR_THREADS,
	WAITS,
	WAIT_STACKS,
	WAKERS,
	WAKER_STACKS,
	SAMPLE_STACKS,
	NEW_STACKS,
	ZONE_GAPS,
	ZONE_LENGTHS,
	ZONE_STACKS,
	CPUS,
	/* One of each for each kind. */
	STEPS,
	THREADS = STEPS + KIND_COUNT,
	COLUMN_COUNT = THREADS + KIND_COUNT,
};

static const char *const column_names[STEPS] = {
	"shapes",        "far threads", "waits",     "wait stacks",  "wakers",      "waker stacks",
	"sample stacks", "new stacks",  "zone gaps", "zone lengths", "zone stacks", "cpus",
};

/* The next event among one thread's spans, or among its samples. */
struct cursor {
	uint64_t time;
	uint32_t kind;
	uint32_t thread;
};

/* Where a thread's two cursors are. It holds copies, since with thousands of threads each visit to
 * their own arrays misses every cache. */
struct track {
	struct span span;
	struct span last_span;
	size_t next_span;
	size_t next_sample;
	uint32_t sample_stack;
	uint32_t last_cpu;
	/* 0 if there was none. */
	uint64_t last_mention;
};

/* A column numbers its stacks as they first come, so that the common ones get short numbers. */
struct dictionary {
	/* By the catalog's numbers, and by the page's; 0 until seen. */
	VECTOR(uint32_t) by_catalog;
	struct hash_map by_page;
};

struct event_writer {
	struct html_export *export;
	const struct timeline_thread *threads;
	struct track *tracks;
	struct html_column columns[COLUMN_COUNT];
	struct dictionary dictionaries[STEPS];
	/* A heap, with the earliest on top. */
	VECTOR(struct cursor) cursors;
	uint64_t mentions;
	uint64_t last_ticks;
	uint64_t last_sample_ticks;
};

static void add(struct event_writer *writer, unsigned int column, uint64_t value)
{
	html_column_add(&writer->columns[column], value);
}

/* By how many mentions ago it had its last, or else as 0 and then by its number. */
static void add_thread(struct event_writer *writer, unsigned int column, uint32_t thread)
{
	uint64_t *last = &writer->tracks[thread].last_mention;
	uint64_t distance = ++writer->mentions - *last;
	bool is_recent = *last && distance < RECENT_MENTIONS;

	add(writer, column, is_recent ? distance : 0);
	if (!is_recent)
		add(writer, FAR_THREADS, thread);
	*last = writer->mentions;
}

static void note_site(struct html_export *export, uint32_t on_page, uint32_t stack)
{
	vector_extend_to(&export->stack_sites, (size_t)on_page + 1);
	export->stack_sites.items[on_page] = sites_add(&export->summary->sites, stack);
}

static void add_stack(struct event_writer *writer, enum column column, uint32_t stack)
{
	struct dictionary *dictionary = &writer->dictionaries[column];
	uint32_t on_page = 0;
	uint32_t *number;

	vector_extend_to(&dictionary->by_catalog, stack + 1);
	number = &dictionary->by_catalog.items[stack];
	if (!*number) {
		on_page = html_stack_of(&writer->export->stacks, stack);
		*number = hash_map_get(&dictionary->by_page, on_page);
	}
	add(writer, column, *number);
	if (*number)
		return;
	add(writer, NEW_STACKS, on_page);
	if (column == WAIT_STACKS || column == SAMPLE_STACKS)
		note_site(writer->export, on_page, stack);
	*number = dictionary->by_page.count + 1;
	hash_map_set(&dictionary->by_page, on_page, *number);
}

static void add_span(struct event_writer *writer, const struct cursor *cursor)
{
	const struct span *span = &writer->tracks[cursor->thread].span;
	const struct span *last = &writer->tracks[cursor->thread].last_span;
	/* A wait that the selection cuts short must not seem to have been woken at the cut. */
	bool cut_short = span->state == INTERVAL_WAITING && span->end > cursor->time;
	unsigned int source = cut_short ? WAKE_UNKNOWN : span->wake_source;
	bool has_resource = span->resource || span->holder;
	bool repeats = last->end == span->start && last->state == INTERVAL_WAITING &&
		       last->stack == span->stack && last->labels == span->labels &&
		       last->waker == span->waker && last->waker_stack == span->waker_stack;

	add(writer, SHAPES,
	    span->state | (repeats ? SHAPE_REPEATS : 0) | source << SHAPE_SOURCE_SHIFT);
	add(writer, WAITS, span->wait << 2 | has_resource << 1 | span->is_contention);
	if (has_resource)
		html_add_resource(writer->export, span);
	if (repeats)
		return;
	add_stack(writer, WAIT_STACKS,
		  selection_stack_with(writer->export->selection, span->stack, span->labels));
	if (source > WAKE_THREAD_SOFTIRQ)
		return;
	add_thread(writer, WAKERS, span->waker);
	add_stack(writer, WAKER_STACKS, span->waker_stack);
}

/* Mostly 0, since threads stay on their CPUs. */
static void add_cpu(struct event_writer *writer, struct track *track)
{
	add(writer, CPUS, track->span.cpu ^ track->last_cpu);
	track->last_cpu = track->span.cpu;
}

static void add_event(struct event_writer *writer, const struct cursor *cursor)
{
	struct html_thread *part = &writer->export->threads[cursor->thread];
	uint64_t ticks = html_ticks(writer->export, cursor->time);
	bool is_sample = cursor->kind == KIND_SAMPLE;

	add_thread(writer, THREADS + cursor->kind, cursor->thread);
	/* Samples keep a beat of their own. */
	add(writer, STEPS + cursor->kind,
	    ticks - (is_sample ? writer->last_sample_ticks : writer->last_ticks));
	writer->last_ticks = ticks;
	if (is_sample || cursor->kind == KIND_ABSENT || cursor->kind == INTERVAL_RUNNING)
		add(writer, SHAPES, cursor->kind | WAKE_UNKNOWN << SHAPE_SOURCE_SHIFT);
	else
		add_span(writer, cursor);
	if (cursor->kind == INTERVAL_RUNNING)
		add_cpu(writer, &writer->tracks[cursor->thread]);
	if (is_sample) {
		add_stack(writer, SAMPLE_STACKS, writer->tracks[cursor->thread].sample_stack);
		writer->last_sample_ticks = ticks;
		part->samples++;
	} else {
		part->spans++;
	}
}

static bool next_sample(const struct event_writer *writer, struct cursor *cursor)
{
	const struct selection *selection = writer->export->selection;
	const struct timeline_thread *thread = &writer->threads[cursor->thread];
	struct track *track = &writer->tracks[cursor->thread];
	struct sample sample;

	if (track->next_sample == thread->samples.count)
		return false;
	sample = thread_sample(thread, track->next_sample++);
	cursor->time = sample.time;
	track->sample_stack = selection_stack_with(selection, sample.stack, sample.labels);
	return cursor->time < selection->to || selection->to == selection->timeline->end;
}

/* Stops first at the gap before it, if there is one. */
static bool next_span(const struct event_writer *writer, struct cursor *cursor)
{
	const struct timeline_thread *thread = &writer->threads[cursor->thread];
	struct track *track = &writer->tracks[cursor->thread];
	uint64_t to = writer->export->selection->to;

	if (cursor->kind != KIND_ABSENT) {
		if (track->next_span == thread->spans.count)
			return false;
		track->last_span = track->span;
		track->span = thread_span(thread, track->next_span++);
	}
	cursor->kind = track->span.start > cursor->time ? KIND_ABSENT : track->span.state;
	cursor->time = cursor->kind == KIND_ABSENT ? track->span.start : MIN(track->span.end, to);
	return track->span.start < to;
}

static bool is_earlier(const struct cursor *left, const struct cursor *right)
{
	return left->time != right->time ? left->time < right->time : left->kind < right->kind;
}

static void sift_down(struct cursor *heap, size_t count, size_t at)
{
	struct cursor sinking = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_earlier(&heap[child + 1], &heap[child]);
		if (!is_earlier(&heap[child], &sinking))
			break;
		heap[at] = heap[child];
	}
	heap[at] = sinking;
}

static void add_cursors(struct event_writer *writer, uint32_t number)
{
	const struct timeline_thread *thread = &writer->threads[number];
	uint64_t start = writer->export->threads[number].start;
	struct cursor spans = { start, INTERVAL_UNKNOWN, number };
	struct cursor samples = { start, KIND_SAMPLE, number };

	writer->tracks[number] = (struct track){
		.next_span = thread_span_after(thread, start),
		.next_sample = thread_samples_before(thread, start),
	};
	if (next_span(writer, &spans))
		vector_push(&writer->cursors, spans);
	if (next_sample(writer, &samples))
		vector_push(&writer->cursors, samples);
}

static void add_events_in_order(struct event_writer *writer)
{
	const struct selection *selection = writer->export->selection;
	struct cursor *heap = writer->cursors.items;
	size_t count = writer->cursors.count;

	for (size_t at = count / 2; at; at--)
		sift_down(heap, count, at - 1);
	for (size_t done = 0; count; done++) {
		/* Deflating is the other half of the work. */
		if (!(done % PROGRESS_STRIDE))
			export_progress(writer->export->options, heap->time - selection->from,
					2 * (selection->to - selection->from));
		add_event(writer, heap);
		if (heap->kind == KIND_SAMPLE ? !next_sample(writer, heap)
					      : !next_span(writer, heap))
			*heap = heap[--count];
		sift_down(heap, count, 0);
	}
}

static void add_zones(struct event_writer *writer, uint32_t number)
{
	struct html_export *export = writer->export;
	const struct selection *selection = export->selection;
	uint64_t last = 0;

	thread_for_each_zone(zone, &writer->threads[number]) {
		uint64_t start = html_ticks(export, MAX(zone->start, selection->from));

		if (zone->end < selection->from || zone->start > selection->to)
			continue;
		add(writer, ZONE_GAPS, start - last);
		add(writer, ZONE_LENGTHS,
		    html_ticks(export, MIN(zone->end, selection->to)) - start);
		add_stack(writer, ZONE_STACKS, zone->stack);
		export->threads[number].zones++;
		last = start;
	}
}

static char *column_name(unsigned int column)
{
	if (column < STEPS)
		return must_strdup(column_names[column]);
	return column < THREADS ? must_format("steps %u", column - STEPS)
				: must_format("threads %u", column - THREADS);
}

void html_write_events(struct html_export *export)
{
	const struct timeline *timeline = export->selection->timeline;
	AUTO_FREE struct track *tracks = must_calloc(timeline->threads.count, sizeof(*tracks));
	struct event_writer writer = { .export = export,
				       .threads = timeline->threads.items,
				       .tracks = tracks };

	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		if (!export->threads[number].shown)
			continue;
		add_cursors(&writer, number);
		add_zones(&writer, number);
	}
	add_events_in_order(&writer);
	vector_free(&writer.cursors);
	for (enum column column = 0; column < STEPS; column++) {
		vector_free(&writer.dictionaries[column].by_catalog);
		hash_map_free(&writer.dictionaries[column].by_page);
	}
	for (unsigned int column = 0; column < COLUMN_COUNT; column++) {
		AUTO_FREE char *name = column_name(column);

		export_progress(export->options, COLUMN_COUNT + column, 2 * (uint64_t)COLUMN_COUNT);
		html_page_add_column(export->page, name, &writer.columns[column]);
	}
}
