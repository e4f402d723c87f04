/* The sections that divide time into running, runnable and waiting: threads, processes, zones and
 * the path. */
#include <sys/wait.h>

#include "analysis/breakdown.h"
#include "analysis/zone_stats.h"
#include "base/text.h"
#include "report/names.h"
#include "report/report.h"
#include "report/summary_text.h"

static const struct {
	const char *title;
	const char *key;
} state_columns[INTERVAL_KIND_COUNT] = {
	[INTERVAL_RUNNING] = { "RUNNING", "running_ns" },
	[INTERVAL_RUNNABLE] = { "RUNNABLE", "runnable_ns" },
	[INTERVAL_WAITING] = { "WAITING", "waiting_ns" },
	[INTERVAL_UNKNOWN] = { "UNKNOWN", "unknown_ns" },
};

/* As times, or as shares of `whole` if that is given. A column of zeros is left out of the text. */
static void add_states(struct table *table, const uint64_t ns[INTERVAL_KIND_COUNT], uint64_t whole)
{
	for (int state = 0; state < INTERVAL_KIND_COUNT; state++) {
		struct short_text figure =
			whole ? text_percent(ns[state], whole) : text_duration(ns[state]);

		table_figure(table, state_columns[state].title, ns[state] ? figure.text : "");
		table_count(table, NULL, state_columns[state].key, ns[state]);
	}
}

static void add_breakdown(struct table *table, const struct breakdown_row *row,
			  uint64_t total_weight, uint64_t start, uint64_t end)
{
	table_share(table, "SHARE", "weight", row->weight, total_weight);
	table_count(table, NULL, "samples", row->samples);
	table_count(table, NULL, "start_ns", start);
	table_count(table, NULL, "end_ns", end);
	add_states(table, row->ns, 0);
}

static const struct breakdown *threads_of(struct report *report)
{
	if (!report->threads.count)
		report->threads = breakdown_by_thread(report->selection);
	return &report->threads;
}

/* NULL for a main thread, or if no stack tells. */
static const char *first_function(const struct timeline *timeline, uint32_t number)
{
	const struct timeline_thread *thread = &timeline->threads.items[number];
	const struct frame *root = NULL;

	if (timeline->processes.items[thread->process].main_thread == number)
		return NULL;
	for (size_t index = 0; !root && index < thread->spans.count; index++)
		root = stack_own_root(timeline->catalog, thread_span(thread, index).stack);
	for (size_t index = 0; !root && index < thread->samples.count; index++)
		root = stack_own_root(timeline->catalog, thread_sample(thread, index).stack);
	return root ? frame_name(timeline->catalog, root) : NULL;
}

static void add_origin(struct table *table, const struct timeline *timeline,
		       const struct timeline_thread *thread)
{
	uint32_t creator_tid = timeline->threads.items[thread->creator].tid;
	AUTO_FREE char *creator = must_format("%u", creator_tid);

	table_figure(table, "START", thread->creator ? text_duration(thread->start).text : "");
	table_figure(table, "BY TID", thread->creator ? creator : "");
	table_id(table, NULL, "creator_tid", creator_tid);
}

void write_threads(struct report *report, size_t limit)
{
	const struct timeline *timeline = report->selection->timeline;
	struct breakdown rows = *threads_of(report);
	size_t shown = MIN(rows.count, limit);
	struct table *table = &report->table;

	table_begin(table, "threads");
	for (size_t index = 0; index < shown; index++) {
		const struct timeline_thread *thread =
			&timeline->threads.items[rows.items[index].number];

		table_row(table, STYLE_PLAIN);
		add_breakdown(table, &rows.items[index], report->profile.total_weight,
			      thread->start, thread->end);
		add_origin(table, timeline, thread);
		table_id(table, timeline->totals.processes > 1 ? "PID" : NULL, "pid",
			 timeline->processes.items[thread->process].pid);
		table_mark_minor(table);
		table_id(table, "TID", "tid", thread->tid);
		table_name(table, "THREAD", "thread", "", thread->name);
		table_name(table, "FIRST FUNCTION", "first_function", "",
			   first_function(timeline, rows.items[index].number));
	}
	table_end(table, rows.count - shown);
}

static void add_exit(struct table *table, const struct timeline_process *process)
{
	int status = (int)process->wait_status;
	struct short_text text = { "" };

	if (process->exited && WIFSIGNALED(status))
		text = text_signal(WTERMSIG(status));
	else if (process->exited && status)
		snprintf(text.text, sizeof(text.text), "%d", WEXITSTATUS(status));
	table_figure(table, "EXIT", text.text);
	if (table->json && process->exited)
		json_unsigned(table->json, "wait_status", process->wait_status);
	else if (table->json)
		json_null(table->json, "wait_status");
}

static void add_command(struct table *table, const char *title,
			const struct timeline_process *process)
{
	/* A kernel thread's name may hold a slash, but is no path. */
	AUTO_FREE char *brief =
		*process->command ? brief_command(process->command) : must_strdup(process->name);

	table_name(table, title, NULL, "", brief);
}

void write_process_row(struct table *table, const struct process_row *row)
{
	const struct timeline_process *process = row->facts;

	table_row(table, STYLE_PLAIN);
	add_breakdown(table, row->sums, row->total_weight, process->start, process->end);
	table_duration(table, "START", NULL, process->start);
	table_mark_minor(table);
	table_duration(table, "LENGTH", NULL, process->end - process->start);
	table_mark_minor(table);
	add_exit(table, process);
	table_name(table, row->shows_host ? "HOST" : NULL, "host", "", row->host);
	table_id(table, "PID", "pid", process->pid);
	table_id(table, NULL, "parent_pid", row->parent_pid);
	table_count(table, NULL, "threads", row->sums->threads);
	table_text(table, NULL, "name", process->name);
	table_text(table, NULL, "command", process->command);
	add_command(table, "COMMAND", process);
}

void write_processes(struct report *report, size_t limit)
{
	const struct timeline *timeline = report->selection->timeline;
	struct breakdown rows = breakdown_by_process(timeline, threads_of(report));
	size_t shown = MIN(rows.count, limit);
	struct table *table = &report->table;

	table_begin(table, "processes");
	for (size_t index = 0; index < shown; index++) {
		const struct timeline_process *process =
			&timeline->processes.items[rows.items[index].number];
		struct process_row row = {
			.facts = process,
			.sums = &rows.items[index],
			.total_weight = report->profile.total_weight,
			.parent_pid = timeline->processes.items[process->parent].pid,
			.host = timeline->recordings.items[process->recording].facts.host,
			.shows_host = timeline->recordings.count > 1,
		};

		write_process_row(table, &row);
	}
	table_end(table, rows.count - shown);
	vector_free(&rows);
}

void report_percentiles(struct table *table, const struct percentiles *ns)
{
	table_duration(table, "P50", "p50_ns", ns->p50);
	table_duration(table, "P90", "p90_ns", ns->p90);
	table_mark_minor(table);
	table_duration(table, "P99", "p99_ns", ns->p99);
	table_duration(table, "MAX", "max_ns", ns->max);
	table_mark_minor(table);
}

void write_zones(struct report *report, size_t limit)
{
	struct zone_rows rows = zone_rows_of(report->selection);
	size_t shown = MIN(rows.count, limit);
	struct table *table = &report->table;

	table_begin(table, "zones");
	for (size_t index = 0; index < shown; index++) {
		const struct zone_row *row = &rows.items[index];
		const char *kind = row->wait_ns ? wait_kind_names[row->wait] : NULL;
		AUTO_FREE char *cause =
			must_format("%s%s%s", kind ? kind : "", row->waker ? " by " : "",
				    row->waker ? row->waker : "");

		table_row(table, STYLE_PLAIN);
		table_name(table, "ZONE", "zone", "", row->name);
		table_text(table, NULL, "category", row->category);
		table_count(table, "COUNT", "count", row->lengths.count);
		table_duration(table, "TOTAL", "total_ns", row->total_ns);
		table_duration(table, "SELF", "self_ns", row->self_ns);
		report_percentiles(table, &row->lengths);
		add_states(table, row->ns, MAX(row->total_ns, 1));
		table_text(table, NULL, "wait_kind", kind);
		table_text(table, NULL, "waker", row->waker);
		table_name(table, "WAITED FOR", NULL, "", cause);
		table_mark_minor(table);
	}
	table_end(table, rows.count - shown);
	vector_free(&rows);
}

/* The length that a step needs to be among the longest. */
static uint64_t least_step_shown(const struct selection *selection, size_t limit)
{
	const struct chunk_list *steps = &selection->path.steps;
	struct distribution lengths = { .store = selection->timeline->store };
	uint64_t least;

	if (steps->count <= limit)
		return 0;
	chunk_list_for_each(struct path_step, step, steps)
		distribution_add(&lengths, step->end - step->start);
	least = distribution_value_of_rank(&lengths, steps->count - limit);
	distribution_free(&lengths);
	return least;
}

/* Of its longest wait. The one that the step before it ended counts as a tenth of the step. */
static struct resource resource_of_step(const struct timeline *timeline,
					const struct path_step *step)
{
	uint64_t longest_ns = 0;
	uint32_t resource = 0;

	thread_for_each_span(span, &timeline->threads.items[step->thread], MAX(step->start, 1) - 1,
			     step->end) {
		uint64_t ns = span->end > step->start ? span_overlap(span, step->start, step->end)
						      : (step->end - step->start) / 10;

		if (span->state == INTERVAL_WAITING && span->resource && ns >= longest_ns) {
			resource = span->resource;
			longest_ns = ns;
		}
	}
	return catalog_resource(timeline->catalog, resource);
}

static void add_step(struct report *report, const struct path_step *step)
{
	const struct timeline *timeline = report->selection->timeline;
	const struct timeline_thread *thread = &timeline->threads.items[step->thread];
	const struct timeline_process *process = &timeline->processes.items[thread->process];
	bool is_build = is_like_a_build(&timeline->totals) &&
			timeline->totals.recording.ending == ENDING_COMMAND;
	struct resource resource = resource_of_step(timeline, step);
	uint64_t ns[INTERVAL_KIND_COUNT] = { 0 };
	struct table *table = &report->table;

	thread_for_each_span(span, thread, step->start, step->end)
		ns[span->state] += span_overlap(span, step->start, step->end);
	table_row(table, STYLE_PLAIN);
	table_duration(table, "STEP AT", "start_ns", step->start);
	table_duration(table, "LENGTH", NULL, step->end - step->start);
	table_count(table, NULL, "end_ns", step->end);
	add_states(table, ns, step->end - step->start);
	/* In a build, the commands need the room. */
	table_name(table, is_build ? NULL : "WAITED ON", NULL, "", resource.name);
	table_mark_minor(table);
	table_id(table, NULL, "pid", process->pid);
	table_id(table, "TID", "tid", thread->tid);
	table_mark_minor(table);
	table_name(table, "THREAD", "thread", "", thread_name_at(thread, step->end));
	if (table->json)
		report_resource(table->json, resource);
	add_command(table, timeline->totals.processes > 1 ? "COMMAND" : NULL, process);
}

/* The longest steps, in order of time. */
void write_path(struct report *report, size_t limit)
{
	const struct chunk_list *steps = &report->selection->path.steps;
	uint64_t least = least_step_shown(report->selection, limit);

	table_begin(&report->table, "path");
	for (size_t index = 0; index < steps->count && report->table.rows < limit; index++) {
		struct path_step step = path_step(steps, index);

		if (step.end - step.start >= least)
			add_step(report, &step);
	}
	table_end(&report->table, steps->count - report->table.rows);
}
