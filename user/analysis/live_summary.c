#include "analysis/live_summary.h"

#include "base/clock.h"

/* A thread is still sampled and switched for a moment after its exit. */
#define RETIREMENT_DELAY_NS (2 * NS_PER_SECOND)

struct followed_thread {
	struct summary_thread *sums;
	struct process_sums *process;
	/* NULL once it is dead. */
	struct timeline_thread *history;
	uint64_t end;
	bool exited;
	bool was_created;
};

static uint64_t since_start(const struct live_summary *live, uint64_t time)
{
	return time - MIN(live->start, time);
}

static void set_command(struct process_sums *process, const char *command)
{
	free(process->command);
	process->facts.command = process->command = must_strdup(command);
}

static struct process_sums *process_of(struct live_summary *live, const struct event *event)
{
	const struct process *process = event->thread->process;
	struct process_sums *sums = hash_map_get_pointer(&live->processes, process->id);

	if (!sums) {
		sums = must_calloc(1, sizeof(*sums));
		sums->facts = (struct timeline_process){ .pid = process->pid,
							 .exited = true,
							 .start = since_start(live, event->time) };
		sums->row.number = process->id;
		set_command(sums, process->command);
		hash_map_set_pointer(&live->processes, process->id, sums);
	}
	return sums;
}

static void describe(struct live_summary *live, struct followed_thread *thread,
		     const struct event *event)
{
	const struct process *process = event->thread->process;
	struct summary_thread *sums = thread->sums;
	const char *name;

	sums->own.name = summary_name(live->summary, event->thread->name);
	sums->process = process->id;
	sums->pid = process->pid;
	sums->tid = event->thread->tid;
	thread->was_created |= event->type == EVENT_BEGIN && event->other;
	sums->is_main = sums->tid == sums->pid && (thread->was_created || !process->parent_id);
	name = sites_text(&live->summary->sites, sums->own.name);
	if (sums->tid == sums->pid || !thread->process->facts.name)
		thread->process->facts.name = name;
	if (event->type != EVENT_RENAME)
		set_command(thread->process, process->command);
	thread->history = live_stalls_thread(&live->stalls, event->thread->id, process->pid);
	thread->history->name = name;
	thread->history->tid = event->thread->tid;
}

static struct followed_thread *thread_of(struct live_summary *live, const struct event *event)
{
	struct followed_thread *thread = hash_map_get_pointer(&live->threads, event->thread->id);

	if (!thread) {
		thread = must_calloc(1, sizeof(*thread));
		thread->sums = summary_thread(live->summary, event->thread->id);
		thread->process = process_of(live, event);
		thread->process->live_threads++;
		hash_map_set_pointer(&live->threads, event->thread->id, thread);
	}
	if (!thread->sums->own.name || event->type == EVENT_BEGIN || event->type == EVENT_EXEC ||
	    event->type == EVENT_RENAME)
		describe(live, thread, event);
	return thread;
}

static void add_thread_event(struct live_summary *live, const struct event *event)
{
	struct followed_thread *thread = thread_of(live, event);
	uint64_t time = since_start(live, event->time);

	thread->end = time;
	if (event->type == EVENT_SAMPLE) {
		summary_add_sample(live->summary, thread->sums, event->stack);
		contention_add_sample(&live->maker.contention, event);
		if (thread->history && live->states.has_scheduler_events)
			live_stalls_add_sample(&live->stalls, thread->history,
					       (struct sample){ time, .stack = event->stack });
	} else if (event->type == EVENT_END && event->end.reason == END_EXITED) {
		thread->exited = true;
		thread->process->facts.wait_status = event->end.status;
		if (thread->history) {
			thread->history->exited = true;
			thread->history->exit_time = time;
		}
	}
	thread_states_add(&live->states, event);
	if (thread->history && event->type == EVENT_SWITCH_OUT && event->state == THREAD_DEAD) {
		live_stalls_end_thread(&live->stalls, event->thread->id);
		contention_end_thread(&live->maker.contention, event->thread->id);
		thread->history = NULL;
	}
}

static uint64_t label_event(struct thread_states *states, const struct event *event)
{
	return span_label(&CONTAINER_OF(states, struct live_summary, states)->maker, event);
}

static struct wait_thread find_thread(void *context, uint32_t id, uint64_t time)
{
	const struct summary_thread *thread =
		hash_map_get_pointer(&((struct summary *)context)->threads, id);

	(void)time;
	return thread ? (struct wait_thread){ thread->own.name, false, thread->pid, thread->tid }
		      : (struct wait_thread){ 0 };
}

static void add_interval(struct thread_states *states, const struct interval *interval)
{
	struct live_summary *live = CONTAINER_OF(states, struct live_summary, states);
	struct followed_thread *thread = hash_map_get_pointer(&live->threads, interval->thread_id);
	const struct waker *from = &interval->waker;
	struct wait_thread waker = { 0, from->outside, from->pid, from->tid };
	struct wait_thread holder = { 0 };
	struct span span;

	if (!thread)
		return;
	span_make(&live->maker, &span, interval);
	span.resource = sites_keep_resource(&live->summary->sites, span.resource);
	span.start = since_start(live, span.start);
	span.end = since_start(live, span.end);
	thread->end = MAX(thread->end, span.end);
	if (interval->kind == INTERVAL_WAITING && from->thread_id)
		waker.name = summary_name(live->summary, from->name);
	if (span.holder)
		holder = find_thread(live->summary, span.holder, span.end);
	summary_add_span(live->summary, thread->sums, &span, span.end - span.start, &waker,
			 &holder);
	if (thread->history)
		live_stalls_add_span(&live->stalls, thread->history, &span);
}

static void free_process(struct process_sums *process)
{
	free(process->command);
	free(process);
}

static int compare_processes(const void *left, const void *right)
{
	return breakdown_compare(&(*(struct process_sums *const *)left)->row,
				 &(*(struct process_sums *const *)right)->row);
}

static void add_to_process(struct live_summary *live, const struct followed_thread *thread)
{
	struct process_sums *process = thread->process;
	bool has_spans = live->states.has_scheduler_events;
	uint64_t end = thread->exited || has_spans ? thread->end : live->totals.wall_ns;
	const struct thread_group *own = &thread->sums->own;

	process->facts.end = MAX(process->facts.end, end);
	process->facts.exited &= thread->exited;
	process->row.threads++;
	process->row.weight = process->row.samples += own->samples;
	for (int state = 0; state < INTERVAL_KIND_COUNT; state++)
		process->row.ns[state] += own->time_ns[state];
	if (!has_spans)
		process->row.ns[INTERVAL_RUNNING] += own->samples * live->totals.period_ns;
	if (--process->live_threads)
		return;
	hash_map_remove(&live->processes, process->row.number);
	vector_push(&live->heaviest, process);
	vector_sort(&live->heaviest, compare_processes);
	if (live->heaviest.count > LIVE_HEAVIEST_PROCESSES)
		free_process(live->heaviest.items[--live->heaviest.count]);
}

/* Call after summary_name_stacks(). */
static void retire_threads(struct live_summary *live, uint64_t now)
{
	VECTOR(uint32_t) retired = { 0 };

	hash_map_for_each(entry, &live->threads) {
		const struct followed_thread *thread = entry->pointer;

		if (now == UINT64_MAX ||
		    (thread->exited && thread->end + RETIREMENT_DELAY_NS < now))
			vector_push(&retired, entry->key);
	}
	vector_for_each(id, &retired) {
		AUTO_FREE struct followed_thread *thread =
			hash_map_get_pointer(&live->threads, *id);

		add_to_process(live, thread);
		summary_retire_thread(live->summary, *id);
		if (thread->history)
			live_stalls_end_thread(&live->stalls, *id);
		hash_map_remove(&live->threads, *id);
		/* Its last switch may have been lost. */
		thread_states_end(&live->states, *id, 0);
		contention_end_thread(&live->maker.contention, *id);
	}
	vector_free(&retired);
}

static void keep_numbers(struct thread_states *states, struct interval *open)
{
	struct sites *sites = &CONTAINER_OF(states, struct live_summary, states)->summary->sites;

	open->label = pair_key(open->label >> 32, sites_keep(sites, (uint32_t)open->label));
	open->resource = sites_keep_resource(sites, open->resource);
	open->labels = 0;
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct live_summary *live = CONTAINER_OF(sink, struct live_summary, sink);

	totals_add(&live->totals, event);
	if (event->thread) {
		add_thread_event(live, event);
		return;
	}
	wait_classifier_add(&live->maker.classifier, event);
	thread_states_add(&live->states, event);
	if (event->type == EVENT_START) {
		live->start = event->time;
	} else if (event->type == EVENT_FORGET_STACKS) {
		thread_states_relabel(&live->states, keep_numbers);
		contention_restart(&live->maker.contention, event->time);
		summary_name_stacks(live->summary);
		retire_threads(live, since_start(live, event->time));
		live_stalls_name_stacks(&live->stalls);
	}
}

struct live_summary *live_summary_new(const struct catalog *catalog)
{
	struct live_summary *live = must_calloc(1, sizeof(*live));

	live->sink.add = add_event;
	live->totals.catalog = catalog;
	live->maker = span_maker_of(catalog);
	live->summary = summary_new(catalog, &live->totals);
	live->stalls.stalls = (struct stalls){ .sites = &live->summary->sites,
					       .find_thread = find_thread,
					       .context = live->summary };
	live->states.label = label_event;
	live->states.interval_ended = add_interval;
	return live;
}

void live_summary_finish(struct live_summary *live)
{
	live_stalls_finish(&live->stalls);
	summary_name_stacks(live->summary);
	retire_threads(live, UINT64_MAX);
	summary_finish(live->summary);
}

void live_summary_free(struct live_summary *live)
{
	hash_map_free_with_pointers(&live->threads);
	hash_map_for_each(entry, &live->processes)
		free_process(entry->pointer);
	hash_map_free(&live->processes);
	vector_for_each(process, &live->heaviest)
		free_process(*process);
	vector_free(&live->heaviest);
	live_stalls_free(&live->stalls);
	summary_free(live->summary);
	thread_states_free(&live->states);
	span_maker_free(&live->maker);
	totals_free(&live->totals);
	free(live);
}
