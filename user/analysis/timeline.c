#include "analysis/timeline.h"

#include "base/clock.h"
#include "base/text.h"

enum {
	/* With this, a diff's two timelines and the rest of a large capture fit in 256 MiB. */
	USUAL_MEMORY_BYTES = 32 << 20,
};

struct unfinished_zone {
	/* In its thread's `zones`. */
	size_t index;
	struct zone zone;
};

/* What loading needs to know of a thread, beside what it keeps. */
struct thread_progress {
	/* Outermost first. */
	VECTOR(struct unfinished_zone) open_zones;
	/* Those of them that were open at the rotation boundary, and have yet to be begun again. */
	uint32_t zones_to_resume;
	/* It has left the CPU for the last time. */
	bool is_dead;
	/* As its last event had it. */
	char name[THREAD_NAME_BYTES];
};

struct loader {
	struct sink sink;
	struct timeline *timeline;
	struct timeline_options options;
	struct thread_states states;
	/* From the reader's ids. */
	VECTOR(uint32_t) thread_numbers;
	VECTOR(uint32_t) process_numbers;
	VECTOR(struct thread_progress) progress;
	struct span_maker maker;
	uint32_t synthetic_module;

	/* The piece being read: its start on its own clock, and on the timeline's. */
	uint64_t origin;
	uint64_t boundary;
	size_t first_thread;
	/* Those alive at the rotation boundary, by pid and tid, if this piece continues the one
	 * before. */
	struct hash_map continued_threads;
	struct hash_map continued_processes;
};

static uint64_t timeline_time(const struct loader *loader, uint64_t time)
{
	return loader->boundary + (MAX(time, loader->origin) - loader->origin);
}

/* A small capture is kept whole. So is the start of each list, which tells what a thread is for. */
static bool can_drop(const struct loader *loader, const struct chunk_list *list, uint64_t start,
		     uint64_t end)
{
	return (end < loader->options.from || start > loader->options.to) &&
	       list->count > CHUNK_ITEMS && chunk_store_is_large(loader->timeline->store);
}

static const char *keep_text(struct timeline *timeline, const char *text)
{
	return interner_keep_text(&timeline->texts, text);
}

static uint32_t add_synthetic_frame(struct loader *loader, uint32_t caller, const char *name)
{
	struct timeline *timeline = loader->timeline;
	uint32_t number = interner_add_text(&timeline->texts, name);
	struct symbol symbol = { .start = number, .size = 1, .name = text_or_unnamed(name) };

	if (!loader->synthetic_module)
		loader->synthetic_module = catalog_add_module(
			timeline->catalog,
			&(struct module){ .kind = MODULE_ANONYMOUS, .path = "" });
	return catalog_add_stack(
		timeline->catalog, caller,
		catalog_add_typed_frame(timeline->catalog, loader->synthetic_module, number,
					&symbol, (struct frame_type){ .kind = FRAME_SYNTHETIC }));
}

static uint32_t known_process(const struct loader *loader, uint32_t id)
{
	return id < loader->process_numbers.count ? loader->process_numbers.items[id] : 0;
}

static uint32_t process_number(struct loader *loader, const struct process *process)
{
	struct timeline *timeline = loader->timeline;
	uint32_t number = known_process(loader, process->id);

	if (!number)
		number = hash_map_get(&loader->continued_processes, process->pid);
	if (!number) {
		number = timeline->processes.count;
		vector_push(&timeline->processes,
			    (struct timeline_process){
				    .pid = process->pid,
				    .parent = known_process(loader, process->parent_id),
				    .recording = timeline->recordings.count - 1,
				    .command = keep_text(timeline, process->command),
				    .outside = true,
			    });
	}
	hash_map_remove(&loader->continued_processes, process->pid);
	vector_extend_to(&loader->process_numbers, (size_t)process->id + 1);
	loader->process_numbers.items[process->id] = number;
	return number;
}

static uint32_t add_thread(struct loader *loader, const struct thread *thread, uint64_t time)
{
	struct timeline *timeline = loader->timeline;
	uint32_t process = process_number(loader, thread->process);
	uint64_t key = pair_key(process, thread->tid);
	uint32_t number = hash_map_get(&loader->continued_threads, key);

	hash_map_remove(&loader->continued_threads, key);
	if (number)
		return number;
	vector_push(&timeline->threads, (struct timeline_thread){ .tid = thread->tid,
								  .process = process,
								  .outside = true,
								  .start = time,
								  .end = time });
	vector_extend_to(&loader->progress, timeline->threads.count);
	return timeline->threads.count - 1;
}

static uint32_t update_thread(struct loader *loader, const struct thread *thread, uint64_t time)
{
	const char *name = text_or_unnamed(thread->name);
	struct timeline_thread *kept;
	uint32_t *number;

	vector_extend_to(&loader->thread_numbers, (size_t)thread->id + 1);
	number = &loader->thread_numbers.items[thread->id];
	if (!*number)
		*number = add_thread(loader, thread, time);
	kept = &loader->timeline->threads.items[*number];
	if (!kept->name || strcmp(kept->name, name) != 0) {
		kept->name = keep_text(loader->timeline, name);
		vector_push(&kept->names, (struct thread_name){ time, kept->name });
	}
	memcpy(loader->progress.items[*number].name, thread->name, THREAD_NAME_BYTES);
	return *number;
}

static inline uint32_t thread_number(struct loader *loader, const struct thread *thread,
				     uint64_t time)
{
	uint32_t number = thread->id < loader->thread_numbers.count
				  ? loader->thread_numbers.items[thread->id]
				  : 0;

	if (number && !memcmp(loader->progress.items[number].name, thread->name, THREAD_NAME_BYTES))
		return number;
	return update_thread(loader, thread, time);
}

static uint64_t label_wait(struct thread_states *states, const struct event *event)
{
	return span_label(&CONTAINER_OF(states, struct loader, states)->maker, event);
}

static inline void fill_span(struct loader *loader, struct span *span,
			     const struct interval *interval)
{
	const uint32_t *numbers = loader->thread_numbers.items;

	span_make(&loader->maker, span, interval);
	span->start = timeline_time(loader, interval->start);
	span->end = timeline_time(loader, interval->end);
	span->waker = numbers[interval->waker.thread_id];
	span->holder = numbers[span->holder];
}

/* Joins the two parts of a span that a rotation cut. */
static void continue_span(struct loader *loader, struct span *span, const struct interval *interval)
{
	struct span first = *span;

	fill_span(loader, span, interval);
	span->start = first.start;
	span->stack = first.stack;
	span->labels = first.labels;
	span->resource = span->resource ? span->resource : first.resource;
	span->wait = first.wait;
	span->is_contention |= first.is_contention;
}

static void add_span(struct thread_states *states, const struct interval *interval)
{
	struct loader *loader = CONTAINER_OF(states, struct loader, states);
	const uint32_t *numbers = loader->thread_numbers.items;
	struct timeline_thread *thread =
		&loader->timeline->threads.items[numbers[interval->thread_id]];
	struct span *last = chunk_list_last(&thread->spans, &span_codec);
	uint64_t start = timeline_time(loader, interval->start);
	uint64_t end = timeline_time(loader, interval->end);
	struct span dropped;
	struct span *span;

	if (end == start)
		return;
	/* The piece before took such a thread's last event for its end. */
	if (thread->exited && last && last->end <= loader->options.to) {
		thread->ns[last->state] += start - last->end;
		last->end = start;
	}
	thread->ns[interval->kind] += end - start;
	thread->end = MAX(thread->end, end);
	if (last && start == loader->boundary && last->end == start &&
	    last->state == interval->kind) {
		continue_span(loader, last, interval);
		return;
	}
	/* The latest is kept, since the next piece may continue it. */
	if (last && can_drop(loader, &thread->spans, 0, last->end))
		span = last;
	else if (!can_drop(loader, &thread->spans, start, UINT64_MAX))
		span = chunk_list_add(&thread->spans, loader->timeline->store, &span_codec);
	else
		span = &dropped;
	fill_span(loader, span, interval);
}

static void begin_zone(struct loader *loader, uint32_t number, const struct event *event)
{
	struct timeline_thread *thread = &loader->timeline->threads.items[number];
	struct thread_progress *progress = &loader->progress.items[number];
	struct zone zone = {
		.start = timeline_time(loader, event->time),
		.depth = progress->open_zones.count,
		.name = keep_text(loader->timeline, event->mark.name),
		.category = keep_text(loader->timeline, event->mark.category),
	};
	uint32_t outer = zone.depth ? vector_last(&progress->open_zones)->zone.stack : 0;

	if (progress->zones_to_resume && zone.start == loader->boundary) {
		progress->zones_to_resume--;
		return;
	}
	zone.stack = add_synthetic_frame(loader, outer, zone.name);
	vector_push(&progress->open_zones, (struct unfinished_zone){ thread->zones.count, zone });
	*(struct zone *)chunk_list_add(&thread->zones, loader->timeline->store, &zone_codec) = zone;
}

static void end_zone(struct loader *loader, uint32_t number, uint64_t time)
{
	struct timeline_thread *thread = &loader->timeline->threads.items[number];
	struct thread_progress *progress = &loader->progress.items[number];
	struct unfinished_zone *open;

	if (!progress->open_zones.count)
		return;
	open = &progress->open_zones.items[--progress->open_zones.count];
	open->zone.end = time;
	if (open->index + 1 == thread->zones.count &&
	    can_drop(loader, &thread->zones, open->zone.start, time))
		chunk_list_remove_last(&thread->zones, &zone_codec);
	else
		chunk_list_replace(&thread->zones, &zone_codec, open->index, &open->zone);
}

static void add_mark(struct loader *loader, struct timeline_thread *thread,
		     const struct event *event, uint64_t time)
{
	struct timeline *timeline = loader->timeline;

	/* A counter's value stands until the next, however early it was set. */
	if (loader->options.without_marks ||
	    can_drop(loader, &thread->marks, time,
		     event->type == EVENT_COUNTER ? UINT64_MAX : time))
		return;
	*(struct mark *)chunk_list_add(&thread->marks, timeline->store, &mark_codec) =
		(struct mark){
			.time = time,
			.type = event->type,
			.name = keep_text(timeline, event->mark.name),
			.category = keep_text(timeline, event->mark.category),
			.value = event->mark.value,
			.flow_id = event->mark.flow_id,
		};
}

static void add_sample(struct loader *loader, struct timeline_thread *thread,
		       const struct event *event, uint64_t time)
{
	thread->sample_count++;
	if (!can_drop(loader, &thread->samples, time, time))
		*(struct sample *)chunk_list_add(&thread->samples, loader->timeline->store,
						 &sample_codec) =
			(struct sample){ time, event->stack, event->cpu, event->labels };
}

static void add_value(struct loader *loader, struct timeline_thread *thread,
		      const struct event *event, uint64_t time)
{
	if (!can_drop(loader, &thread->values, time, time))
		*(struct value *)chunk_list_add(&thread->values, loader->timeline->store,
						&value_codec) =
			(struct value){ time,          event->value.amount, event->stack,
					event->labels, event->resource,     event->value.kind };
}

static void add_thread_event(struct loader *loader, const struct event *event)
{
	struct timeline *timeline = loader->timeline;
	uint64_t time = timeline_time(loader, event->time);
	uint32_t other = event->other ? thread_number(loader, event->other, time) : 0;
	uint32_t number = thread_number(loader, event->thread, time);
	struct timeline_thread *thread = &timeline->threads.items[number];
	struct timeline_process *process = &timeline->processes.items[thread->process];

	if (thread->outside)
		thread->start = time;
	thread->outside = false;
	thread->end = time;
	if (event->type == EVENT_SAMPLE) {
		add_sample(loader, thread, event, time);
		contention_add_sample(&loader->maker.contention, event);
	} else if (event->type == EVENT_VALUE) {
		add_value(loader, thread, event, time);
	} else if (event->type == EVENT_BEGIN || event->type == EVENT_EXEC) {
		if (event->type == EVENT_BEGIN && event->begin_reason == BEGIN_CREATED)
			thread->creator = other;
		/* An exec gives a thread the id of its process. */
		thread->tid = event->thread->tid;
		if (thread->tid == process->pid)
			process->main_thread = number;
		process->command = keep_text(timeline, event->thread->process->command);
	} else if (event->type == EVENT_END && event->end.reason == END_EXITED) {
		thread->exited = true;
		thread->exit_time = time;
		process->wait_status = event->end.status;
	} else if (event->type == EVENT_ZONE_BEGIN) {
		begin_zone(loader, number, event);
	} else if (event->type == EVENT_ZONE_END) {
		end_zone(loader, number, time);
	} else if (event_is_mark(event)) {
		add_mark(loader, thread, event, time);
	}
}

/* Call once the thread's last span is in. */
static void note_death(struct loader *loader, uint32_t id)
{
	uint32_t number = loader->thread_numbers.items[id];
	struct timeline_thread *thread = &loader->timeline->threads.items[number];
	struct chunk_store *store = loader->timeline->store;

	contention_end_thread(&loader->maker.contention, id);
	if (loader->progress.items[number].is_dead)
		return;
	loader->progress.items[number].is_dead = true;
	chunk_list_shrink(&thread->spans, store, &span_codec);
	chunk_list_shrink(&thread->samples, store, &sample_codec);
	chunk_list_shrink(&thread->values, store, &value_codec);
	chunk_list_shrink(&thread->zones, store, &zone_codec);
	chunk_list_shrink(&thread->marks, store, &mark_codec);
}

static void add_to_process(struct timeline_process *process, const struct timeline_thread *thread)
{
	bool is_first = !process->name || (process->outside && !thread->outside);

	if (is_first || thread->tid == process->pid)
		process->name = thread->name;
	if (thread->outside)
		return;
	process->start = is_first ? thread->start : MIN(process->start, thread->start);
	process->end = MAX(process->end, thread->end);
	process->exited = thread->exited && (is_first || process->exited);
	process->outside = false;
}

static void close_recording(struct loader *loader)
{
	struct timeline *timeline = loader->timeline;

	for (size_t number = loader->first_thread; number < timeline->threads.count; number++) {
		struct timeline_thread *thread = &timeline->threads.items[number];

		if (!thread->exited && !thread->spans.count && !thread->outside)
			thread->end = timeline->end;
		while (loader->progress.items[number].open_zones.count)
			end_zone(loader, number, thread->end);
		add_to_process(&timeline->processes.items[thread->process], thread);
	}
	loader->first_thread = timeline->threads.count;
}

static void continue_recording(struct loader *loader)
{
	const struct timeline *timeline = loader->timeline;

	for (size_t number = loader->first_thread; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		struct thread_progress *progress = &loader->progress.items[number];

		/* A thread is still switched for a moment after its exit. */
		if (progress->is_dead ||
		    (thread->exited && thread->end + NS_PER_SECOND < timeline->end))
			continue;
		hash_map_set(&loader->continued_threads, pair_key(thread->process, thread->tid),
			     number);
		hash_map_set(&loader->continued_processes,
			     timeline->processes.items[thread->process].pid, thread->process);
		progress->zones_to_resume = progress->open_zones.count;
	}
}

static void start_piece(struct loader *loader, const struct event *event)
{
	struct timeline *timeline = loader->timeline;
	const struct recording *before =
		timeline->recordings.count ? &vector_last(&timeline->recordings)->facts : NULL;

	hash_map_free(&loader->continued_threads);
	hash_map_free(&loader->continued_processes);
	contention_free(&loader->maker.contention);
	loader->origin = event->time;
	loader->boundary = timeline->end;
	if (before && before->end_ns == event->time &&
	    !strcmp(before->host, event->recording->host)) {
		continue_recording(loader);
		return;
	}
	close_recording(loader);
	vector_push(&timeline->recordings,
		    (struct timeline_recording){
			    .facts = recording_copy(event->recording, &timeline->arena),
			    .start = timeline->end,
		    });
}

static void stop_piece(struct loader *loader, const struct event *event)
{
	struct timeline *timeline = loader->timeline;
	struct timeline_recording *recording = vector_last(&timeline->recordings);
	struct recording facts = recording_copy(event->recording, &timeline->arena);

	facts.start_ns = recording->facts.start_ns;
	facts.start_unix_ns = recording->facts.start_unix_ns;
	facts.end_ns = event->time;
	recording->facts = facts;
	recording->end = timeline->end = timeline_time(loader, event->time);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct loader *loader = CONTAINER_OF(sink, struct loader, sink);

	if (loader->timeline->full_at && event->type != EVENT_STOP)
		return;
	if (loader->maker.contention.restarted_at != loader->timeline->facts->checkpoint_time)
		contention_restart(&loader->maker.contention,
				   loader->timeline->facts->checkpoint_time);
	totals_add(&loader->timeline->totals, event);
	wait_classifier_add(&loader->maker.classifier, event);
	if (event->thread)
		add_thread_event(loader, event);
	else if (event->type == EVENT_START)
		start_piece(loader, event);
	else if (event->type == EVENT_STOP)
		stop_piece(loader, event);
	else if (event->type == EVENT_LOSS)
		vector_push(&loader->timeline->losses,
			    (struct loss){ timeline_time(loader, event->loss.since),
					   timeline_time(loader, event->time), event->loss.kind,
					   event->loss.count });
	thread_states_add(&loader->states, event);
	if (event->type == EVENT_SWITCH_OUT && event->state == THREAD_DEAD)
		note_death(loader, event->thread->id);
	if (event->thread && chunk_store_is_full(loader->timeline->store))
		loader->timeline->full_at = MAX(timeline_time(loader, event->time), 1);
}

/* The pieces of a rotation each count themselves and their threads. */
static void recount(struct timeline *timeline)
{
	struct totals *totals = &timeline->totals;

	totals->recordings = timeline->recordings.count;
	if (totals->recordings)
		totals->recording = timeline->recordings.items->facts;
	totals->threads = totals->processes = 0;
	vector_for_each(thread, &timeline->threads)
		totals->threads += !thread->outside;
	vector_for_each(process, &timeline->processes)
		totals->processes += !process->outside;
}

struct timeline *timeline_load(struct capture_reader *reader,
			       const struct timeline_options *options)
{
	struct timeline *timeline = must_calloc(1, sizeof(*timeline));
	struct loader loader = {
		.sink.add = add_event,
		.timeline = timeline,
		.options = *options,
		.states = { .label = label_wait, .interval_ended = add_span },
		.first_thread = 1,
	};

	loader.options.to = options->to ? options->to : UINT64_MAX;
	timeline->store =
		chunk_store_new(options->memory_bytes ? options->memory_bytes : USUAL_MEMORY_BYTES);
	timeline->catalog = capture_reader_catalog(reader);
	timeline->facts = capture_reader_facts(reader);
	timeline->totals.catalog = timeline->catalog;
	loader.maker = span_maker_of(timeline->catalog);
	vector_push(&timeline->threads, (struct timeline_thread){ .outside = true, .name = "" });
	vector_push(&timeline->processes,
		    (struct timeline_process){ .outside = true, .name = "", .command = "" });
	capture_reader_replay(reader, &loader.sink);
	close_recording(&loader);
	recount(timeline);
	timeline->unsampled_stack = add_synthetic_frame(&loader, 0, "[running]");
	timeline->unknown_stack = add_synthetic_frame(&loader, 0, "[unknown]");
	timeline->filtered_stack = add_synthetic_frame(&loader, 0, "[filtered]");

	vector_for_each(progress, &loader.progress)
		vector_free(&progress->open_zones);
	vector_free(&loader.progress);
	vector_free(&loader.thread_numbers);
	vector_free(&loader.process_numbers);
	span_maker_free(&loader.maker);
	hash_map_free(&loader.continued_threads);
	hash_map_free(&loader.continued_processes);
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	vector_for_each(thread, &timeline->threads) {
		chunk_list_free(&thread->spans);
		chunk_list_free(&thread->samples);
		chunk_list_free(&thread->values);
		chunk_list_free(&thread->zones);
		chunk_list_free(&thread->marks);
		vector_free(&thread->names);
	}
	chunk_store_free(timeline->store);
	vector_free(&timeline->threads);
	vector_free(&timeline->processes);
	vector_free(&timeline->recordings);
	vector_free(&timeline->losses);
	totals_free(&timeline->totals);
	interner_free(&timeline->texts);
	arena_free(&timeline->arena);
	free(timeline);
}

char *timeline_describe_part(const struct timeline *timeline)
{
	const struct capture_range *read = &timeline->facts->read;

	if (!timeline->facts->is_partial)
		return NULL;
	return must_format(
		"read: only from %.1f s to %.1f s, so counts, starts and ends are of that part",
		(double)read->from / NS_PER_SECOND, (double)read->to / NS_PER_SECOND);
}

const char *thread_name_at(const struct timeline_thread *thread, uint64_t time)
{
	size_t given;

	if (thread->names.count < 2 || time >= vector_last(&thread->names)->since)
		return thread->name;
	given = vector_count_up_to(&thread->names, since, time);
	return thread->names.items[given ? given - 1 : 0].name;
}

const char *span_waker_name(const struct timeline *timeline, const struct span *span)
{
	uint64_t woken_at = span->state == INTERVAL_WAITING ? span->end : span->start;

	if (span->wake_source == WAKE_TIMER)
		return "[timer]";
	if (span->wake_source == WAKE_INTERRUPT)
		return "[interrupt]";
	return span->waker ? thread_name_at(&timeline->threads.items[span->waker], woken_at) : NULL;
}
