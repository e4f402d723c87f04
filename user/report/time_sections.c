/* The sections about threads' time: states, processes, waits, latencies, zones and the path. */
#include <sys/wait.h>

#include "analysis/breakdown.h"
#include "analysis/zone_stats.h"
#include "base/text.h"
#include "report/names.h"
#include "report/report.h"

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

static void add_breakdown(struct report *report, const struct breakdown_row *row, uint64_t start,
			  uint64_t end)
{
	table_share(&report->table, "SHARE", "weight", row->weight, report->profile.total_weight);
	table_count(&report->table, NULL, "samples", row->samples);
	table_count(&report->table, NULL, "start_ns", start);
	table_count(&report->table, NULL, "end_ns", end);
	add_states(&report->table, row->ns, 0);
}

static const struct breakdown *threads_of(struct report *report)
{
	if (!report->threads.count)
		report->threads = breakdown_by_thread(report->selection);
	return &report->threads;
}

void write_threads(struct report *report, size_t limit)
{
	const struct timeline *timeline = report->selection->timeline;
	struct breakdown rows = *threads_of(report);
	size_t shown = LESSER(rows.count, limit);
	struct table *table = &report->table;

	table_begin(table, "threads");
	for (size_t index = 0; index < shown; index++) {
		const struct timeline_thread *thread =
			&timeline->threads.items[rows.items[index].number];

		table_row(table, STYLE_PLAIN);
		add_breakdown(report, &rows.items[index], thread->start, thread->end);
		table_id(table, "PID", "pid", timeline->processes.items[thread->process].pid);
		table_mark_minor(table);
		table_id(table, "TID", "tid", thread->tid);
		table_name(table, "THREAD", "thread", "", thread->name);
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

/* The program's directory says little, and would push out its arguments. */
static const char *short_command(const struct timeline_process *process)
{
	const char *start = process->command;

	for (const char *next = start; *next && *next != ' ' && *next != '\''; next++)
		start = *next == '/' ? next + 1 : start;
	return *start ? start : process->name;
}

void write_processes(struct report *report, size_t limit)
{
	const struct timeline *timeline = report->selection->timeline;
	struct breakdown rows = breakdown_by_process(timeline, threads_of(report));
	size_t shown = LESSER(rows.count, limit);
	struct table *table = &report->table;

	table_begin(table, "processes");
	for (size_t index = 0; index < shown; index++) {
		const struct timeline_process *process =
			&timeline->processes.items[rows.items[index].number];
		const char *host = timeline->recordings.items[process->recording].facts.host;

		table_row(table, STYLE_PLAIN);
		add_breakdown(report, &rows.items[index], process->start, process->end);
		table_duration(table, "START", NULL, process->start);
		table_mark_minor(table);
		table_duration(table, "LENGTH", NULL, process->end - process->start);
		table_mark_minor(table);
		add_exit(table, process);
		table_name(table, timeline->recordings.count > 1 ? "HOST" : NULL, "host", "", host);
		table_id(table, "PID", "pid", process->pid);
		table_id(table, NULL, "parent_pid", timeline->processes.items[process->parent].pid);
		table_count(table, NULL, "threads", rows.items[index].threads);
		table_text(table, NULL, "name", process->name);
		table_text(table, NULL, "command", process->command);
		table_name(table, "COMMAND", NULL, "", short_command(process));
	}
	table_end(table, rows.count - shown);
	vector_free(&rows);
}

static void add_percentiles(struct table *table, const struct percentiles *ns)
{
	table_duration(table, "P50", "p50_ns", ns->p50);
	table_duration(table, "P90", "p90_ns", ns->p90);
	table_mark_minor(table);
	table_duration(table, "P99", "p99_ns", ns->p99);
	table_duration(table, "MAX", "max_ns", ns->max);
	table_mark_minor(table);
}

void write_latency(struct report *report, size_t limit)
{
	struct latencies rows = scheduling_latencies(report->selection);
	size_t shown = LESSER(rows.count, limit);
	struct table *table = &report->table;

	table_begin(table, "latency");
	for (size_t index = 0; index < shown; index++) {
		const struct latency_row *row = &rows.items[index];

		table_row(table, STYLE_PLAIN);
		table_duration(table, "RUNNABLE", "total_ns", row->ns.sum);
		table_count(table, "TIMES", "count", row->ns.count);
		add_percentiles(table, &row->ns);
		table_text(table, NULL, "thread", row->thread_name);
		table_name(table, "THREAD", NULL, "",
			   row->thread_name ? row->thread_name : "(all)");
	}
	table_end(table, rows.count - shown);
	vector_free(&rows);
}

static void write_site_json(struct json *json, const struct sites *sites, uint32_t number)
{
	const struct site *site = sites_get(sites, number);

	json_open_array(json, "functions");
	for (int depth = 0; depth < SITE_DEPTH && site->functions[depth]; depth++)
		json_string(json, NULL, sites_text(sites, site->functions[depth]));
	json_close_array(json);
	json_string(json, "file", sites_text(sites, site->file));
	json_unsigned(json, "line", site->line);
}

static void write_wait_json(struct json *json, const struct sites *sites,
			    const struct wait_row *row)
{
	json_unsigned(json, "parked_ns", row->parked_ns);
	write_site_json(json, sites, row->at.site);
	if (!row->waker) {
		json_null(json, "waker");
		return;
	}
	json_open_object(json, "waker");
	json_string(json, "source", wake_source_names[row->waker->source]);
	json_string(json, "thread", sites_text(sites, row->waker->thread_name));
	json_bool(json, "outside", row->waker->outside);
	json_unsigned(json, "total_ns", row->waker_ns);
	write_site_json(json, sites, row->waker->site);
	json_close_object(json);
}

/* The waker gets a line of its own. */
static void add_wait_text(struct table *table, const struct sites *sites,
			  const struct wait_row *row)
{
	static const char *const titles[] = { "WAITED", "TIMES", "LONGEST", "KIND" };
	AUTO_FREE char *position = site_position(sites, sites_get(sites, row->at.site));
	size_t width = table->terminal->width / 2;
	AUTO_BUFFER struct buffer line = { 0 };

	buffer_printf(&line, "%s", wait_row_is_parked(row) ? "(parked) " : "");
	append_wait_place(&line, sites, &row->at, width);
	table_name(table, "WHERE", NULL, "", buffer_text(&line));
	table_name(table, "LINE", NULL, "", position);
	if (!row->waker)
		return;
	table_row(table, STYLE_DIM);
	for (size_t column = 0; column < ARRAY_LENGTH(titles); column++)
		table_figure(table, titles[column], "");
	line.count = 0;
	if (row->waker_ns < row->ns - row->ns / 20)
		buffer_printf(&line, "%s ", text_percent(row->waker_ns, row->ns).text);
	buffer_printf(&line, "by ");
	append_waker(&line, sites, row->waker, width);
	table_name(table, "WHERE", NULL, "  ", buffer_text(&line));
	free(position);
	position = site_position(sites, sites_get(sites, row->waker->site));
	table_name(table, "LINE", NULL, "", position);
}

void write_waits(struct report *report, size_t limit)
{
	const struct summary *summary = report_summary(report);
	size_t shown = LESSER(summary->waits.count, limit);
	struct table *table = &report->table;

	table_begin(table, "waits");
	for (size_t index = 0; index < shown; index++) {
		const struct wait_row *row = &summary->waits.items[index];

		table_row(table, wait_row_is_parked(row) ? STYLE_DIM : STYLE_PLAIN);
		table_duration(table, "WAITED", "total_ns", row->ns);
		table_count(table, "TIMES", "count", row->count);
		table_duration(table, "LONGEST", "max_ns", row->longest_ns);
		table_mark_minor(table);
		table_text(table, "KIND", "kind", wait_kind_names[row->at.kind]);
		if (table->json)
			write_wait_json(table->json, &summary->sites, row);
		else
			add_wait_text(table, &summary->sites, row);
	}
	table_end(table, summary->waits.count - shown);
}

void write_zones(struct report *report, size_t limit)
{
	struct zone_rows rows = zone_rows_of(report->selection);
	size_t shown = LESSER(rows.count, limit);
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
		add_percentiles(table, &row->lengths);
		add_states(table, row->ns, GREATER(row->total_ns, 1));
		table_text(table, NULL, "wait_kind", kind);
		table_text(table, NULL, "waker", row->waker);
		table_name(table, "WAITED FOR", NULL, "", cause);
		table_mark_minor(table);
	}
	table_end(table, rows.count - shown);
	vector_free(&rows);
}

static int compare_lengths(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The length that a step needs to be among the longest. */
static uint64_t least_step_shown(const struct critical_path *path, size_t limit)
{
	struct distribution lengths = { 0 };
	uint64_t least;

	if (path->count <= limit)
		return 0;
	vector_for_each(step, path)
		vector_push(&lengths, step->end - step->start);
	vector_sort(&lengths, compare_lengths);
	least = lengths.items ? lengths.items[limit - 1] : 0;
	vector_free(&lengths);
	return least;
}

static void add_step(struct report *report, const struct path_step *step)
{
	const struct timeline *timeline = report->selection->timeline;
	const struct timeline_thread *thread = &timeline->threads.items[step->thread];
	const struct timeline_process *process = &timeline->processes.items[thread->process];
	uint64_t ns[INTERVAL_KIND_COUNT] = { 0 };
	struct table *table = &report->table;

	thread_for_each_span(span, thread, step->start, step->end)
		ns[span->state] += span_overlap(span, step->start, step->end);
	table_row(table, STYLE_PLAIN);
	table_duration(table, "STEP AT", "start_ns", step->start);
	table_duration(table, "LENGTH", NULL, step->end - step->start);
	table_count(table, NULL, "end_ns", step->end);
	add_states(table, ns, step->end - step->start);
	table_id(table, NULL, "pid", process->pid);
	table_id(table, "TID", "tid", thread->tid);
	table_mark_minor(table);
	table_name(table, "THREAD", "thread", "", thread_name_at(thread, step->end));
	table_name(table, timeline->totals.processes > 1 ? "COMMAND" : NULL, NULL, "",
		   short_command(process));
}

/* The longest steps, in order of time. */
void write_path(struct report *report, size_t limit)
{
	const struct critical_path *path = &report->selection->path;
	uint64_t least = least_step_shown(path, limit);

	table_begin(&report->table, "path");
	vector_for_each(step, path) {
		if (step->end - step->start >= least && report->table.rows < limit)
			add_step(report, step);
	}
	table_end(&report->table, path->count - report->table.rows);
}
