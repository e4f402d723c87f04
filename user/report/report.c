#include "report/report.h"

#include "base/text.h"
#include "report/info_text.h"
#include "report/summary_text.h"

enum {
	SCHEMA_VERSION = 1,
	CHOSEN_SECTION_ROWS = 30,
	MOST_USUAL_SECTIONS = 6,
	CLOSING_STALL_ROWS = 2,
};

static void write_summary_section(struct report *report, size_t limit);

const struct section report_sections[] = {
	{ "summary", "the run, its threads and the waits that matter", write_summary_section },
	{ "functions", "self and total weight", write_functions },
	{ "calls", "the callers and callees of the top function, or of --focus", write_calls },
	{ "tree", "from the roots, or from --focus, down to the callees", write_callee_tree },
	{ "callers", "from the leaves, or from --focus, up to the callers", write_caller_tree },
	{ "lines", "source lines", write_lines },
	{ "modules", "programs, libraries and the kernel", write_modules },
	{ "threads", "each one's origin, and its time running, runnable and waiting",
	  write_threads },
	{ "processes", "each one's start, length, time and command", write_processes },
	{ "waits", "places of waiting, with their kind and waker", write_waits },
	{ "resources", "the files, sockets and locks that were waited for, and their holders",
	  write_resources },
	{ "stalls", "when a thread stayed away from its loop for unusually long", write_stalls },
	{ "latency", "how long runnable threads waited for a CPU", write_latency },
	{ "gil", "each thread's time holding Python's GIL, and waiting for it", write_gil },
	{ "zones", "libbpfprof's zones, and how much of each ran", write_zones },
	{ "path", "the steps of the critical path", write_path },
};

const size_t report_section_count = ARRAY_LENGTH(report_sections);

static bool has_many_processes(const struct selection *selection)
{
	return is_like_a_build(&selection->timeline->totals);
}

static void write_processes_or_calls(struct report *report, size_t limit)
{
	if (has_many_processes(report->selection))
		write_processes(report, limit);
	else
		write_calls(report, limit);
}

static void write_processes_or_threads(struct report *report, size_t limit)
{
	if (has_many_processes(report->selection))
		write_processes(report, limit);
	else
		write_threads(report, limit);
}

struct usual_section {
	void (*write)(struct report *report, size_t limit);
	size_t rows;
};

/* What each view shows when nothing is chosen; together the rows fill about one screen. */
static const struct screen {
	unsigned summary_parts;
	/* After the summary. */
	struct usual_section sections[MOST_USUAL_SECTIONS];
} screens[VIEW_COUNT] = {
	[VIEW_CPU] = { SUMMARY_THREADS | SUMMARY_WAITS,
		       { { write_stalls, 2 },
			 { write_functions, 8 },
			 { write_processes_or_calls, 4 },
			 { write_lines, 3 } } },
	[VIEW_WAIT] = { SUMMARY_THREADS,
			{ { write_waits, 8 }, { write_stalls, 3 }, { write_latency, 4 } } },
	[VIEW_WALL] = { SUMMARY_THREADS | SUMMARY_CPU | SUMMARY_WAITS,
			{ { write_processes_or_threads, 8 } } },
	[VIEW_CRITICAL] = { SUMMARY_PATH | SUMMARY_CPU | SUMMARY_WAITS, { { write_path, 10 } } },
	[VIEW_ZONES] = { 0, { { write_zones, 20 } } },
};

static const struct screen *screen_of(const struct report *report)
{
	static const struct screen any_view = {
		0, { { write_functions, 12 }, { write_processes_or_calls, 6 }, { write_lines, 4 } }
	};
	const struct screen *screen = &screens[report->selection->view];

	return screen->sections->write ? screen : &any_view;
}

const struct summary *report_summary(struct report *report)
{
	if (!report->summary)
		report->summary = summary_of_selection(report->selection);
	return report->summary;
}

const struct profile *report_tree_profile(struct report *report)
{
	if (!selection_view(report->selection)->has_waits)
		return &report->profile;
	if (!report->tree_profile.catalog)
		profile_init(&report->tree_profile, report->selection,
			     PROFILE_WAITS_WITHOUT_KERNEL);
	return &report->tree_profile;
}

void report_weight(struct report *report, const char *key, uint64_t weight)
{
	const struct unit *unit = selection_view(report->selection)->unit;

	table_amount(&report->table, unit->title, key, unit, weight);
}

static void write_summary_json(struct json *json, const struct summary *summary)
{
	const struct totals *totals = summary->totals;

	json_open_object(json, "summary");
	json_string(json, "target", totals->recording.target);
	json_unsigned(json, "recordings", totals->recordings);
	json_unsigned(json, "wall_ns", totals->wall_ns);
	json_unsigned(json, "cpu_ns", totals->cpu_ns);
	json_unsigned(json, "processes", totals->processes);
	json_unsigned(json, "threads", totals->threads);
	json_unsigned(json, "samples", totals->events[EVENT_SAMPLE]);
	json_unsigned(json, "switches", totals->events[EVENT_SWITCH_OUT]);
	json_unsigned(json, "lost", totals_lost(totals));
	json_unsigned(json, "stacks", totals_stacks(totals));
	json_unsigned(json, "whole_stacks", totals_stacks_with(totals, CUT_NONE));
	json_notes(json, totals);
	json_close_object(json);
}

static void print_narrowing(const struct report *report)
{
	const struct selection *selection = report->selection;
	uint64_t weight = report->profile.total_weight;
	size_t threads = 0;

	selection_for_each_thread(thread, selection)
		threads++;
	fprintf(report->table.terminal->out, "selected: %s, of %s %s, from %s to %s\n",
		unit_text(selection_view(selection)->unit, weight).text, text_count(threads).text,
		text_plural(threads, "thread", "threads"),
		selection->from ? text_duration(selection->from).text : "the start",
		text_duration(selection->to).text);
}

static void print_part_read(const struct report *report)
{
	AUTO_FREE char *part = timeline_describe_part(report->selection->timeline);

	if (part)
		fprintf(report->table.terminal->out, "%s\n", part);
}

static void write_summary_section(struct report *report, size_t limit)
{
	const struct summary *summary = report_summary(report);

	(void)limit;
	if (report->table.json) {
		write_summary_json(report->table.json, summary);
		return;
	}
	print_headline(report->table.terminal, summary->totals);
	print_part_read(report);
	if (report->selection->is_narrowed)
		print_narrowing(report);
	print_summary_parts(report->table.terminal, summary, screen_of(report)->summary_parts);
}

static void write_json(struct report *report, FILE *out)
{
	const struct selection *selection = report->selection;
	const struct report_options *options = report->options;
	size_t limit = options->top ? options->top : SIZE_MAX;
	struct json json = { .out = out };

	report->table.json = &json;
	json_open_object(&json, NULL);
	json_unsigned(&json, "schema", SCHEMA_VERSION);
	json_string(&json, "view", views[selection->view].name);
	json_string(&json, "unit", selection_view(selection)->unit->name);
	json_unsigned(&json, "from_ns", selection->from);
	json_unsigned(&json, "to_ns", selection->to);
	json_unsigned(&json, "total", report->profile.total_weight);
	vector_for_each(section, &options->sections)
		(*section)->write(report, limit);
	for (size_t index = 0; !options->sections.count && index < report_section_count; index++) {
		if (report_sections[index].write != write_path ||
		    selection_view(selection)->follows_path)
			report_sections[index].write(report, limit);
	}
	json_close_object(&json);
	json_end_line(&json);
	report->table.json = NULL;
}

static void print_usual_sections(struct report *report)
{
	const struct terminal *terminal = report->table.terminal;
	const struct totals *totals = &report->selection->timeline->totals;
	size_t top = report->options->top;

	write_summary_section(report, 1);
	for (const struct usual_section *usual = screen_of(report)->sections; usual->write; usual++)
		usual->write(report, top ? top : usual->rows);
	fputc('\n', terminal->out);
	if (selection_view(report->selection)->has_running)
		print_missing_names(terminal, report_summary(report));
	vector_for_each(note, &totals->notes) {
		AUTO_FREE char *printable = text_printable(*note);

		fprintf(terminal->out, "note: %s\n", printable);
	}
	fprintf(terminal->out,
		"%smore: --top N, --show tree|threads|…|all, --view wait|critical%s%s\n",
		terminal_style(terminal, STYLE_DIM),
		totals->events[EVENT_ZONE_BEGIN] ? "|zones" : "", terminal_plain(terminal));
}

static const char *why_empty(const struct report *report, const struct section *section)
{
	bool needs_switches = section->write == write_waits || section->write == write_resources ||
			      section->write == write_stalls || section->write == write_latency ||
			      section->write == write_path;

	if (needs_switches && !report->selection->timeline->totals.recording.has_scheduler_events)
		return ": the capture was recorded with --cpu-only";
	if (section->write == write_lines)
		return ": build with -g, or add debug files with bpfprof symbolize";
	return "";
}

static void print_chosen_sections(struct report *report)
{
	size_t top = report->options->top;

	vector_for_each(section, &report->options->sections) {
		report->table.starts_output = section == report->options->sections.items;
		report->table.rows = 1;
		(*section)->write(report, top ? top : CHOSEN_SECTION_ROWS);
		if (!report->table.rows)
			fprintf(report->table.terminal->out, "%sno %s to show%s\n",
				report->table.starts_output ? "" : "\n", (*section)->name,
				why_empty(report, *section));
	}
}

bool report_needs_whole_capture(const struct report_options *options)
{
	vector_for_each(section, &options->sections) {
		__auto_type write = (*section)->write;

		if (write == write_threads || write == write_processes ||
		    (options->as_json && (write == write_summary_section || write == write_waits ||
					  write == write_resources)))
			return true;
	}
	return options->as_json && !options->sections.count;
}

enum path_detail report_path_detail(const struct report_options *options)
{
	vector_for_each(section, &options->sections) {
		if ((*section)->write == write_path)
			return PATH_STEPS;
	}
	return PATH_NOTHING;
}

static void report_free(struct report *report)
{
	if (report->summary)
		summary_free(report->summary);
	profile_free(&report->profile);
	profile_free(&report->tree_profile);
	vector_free(&report->threads);
}

static void write_heaviest_processes(struct table *table, const struct live_summary *live)
{
	uint64_t processes = live->totals.processes;

	table_begin(table, "processes");
	vector_for_each(process, &live->heaviest)
		write_process_row(table,
				  &(struct process_row){ &(*process)->facts, &(*process)->row,
							 .total_weight = live->summary->samples });
	table_end(table, processes - MIN(live->heaviest.count, processes));
}

void write_closing_report(FILE *out, struct live_summary *live, const char *captures)
{
	struct terminal terminal = terminal_for(out);
	struct table table = { .terminal = &terminal };
	bool has_many = is_like_a_build(&live->totals);

	terminal.captures = captures;
	live_summary_finish(live);
	print_headline(&terminal, &live->totals);
	print_summary_parts(&terminal, live->summary,
			    SUMMARY_THREADS | SUMMARY_CPU | SUMMARY_WAITS);
	/* Only one table fits. Many processes that go on are a server's, not a build's. */
	if (!has_many || live->totals.recording.ending != ENDING_COMMAND)
		write_stall_table(&table, &live->stalls.stalls, CLOSING_STALL_ROWS);
	if (has_many && live->summary->samples && !table.rows)
		write_heaviest_processes(&table, live);
	print_missing_names(&terminal, live->summary);
}

bool write_report(FILE *out, const struct selection *selection,
		  const struct report_options *options)
{
	struct terminal terminal = terminal_for(out);
	struct report report = { .selection = selection,
				 .options = options,
				 .table.terminal = &terminal };
	bool has_weight;

	terminal.captures = options->captures;
	profile_init(&report.profile, selection, PROFILE_ALL_FRAMES);
	has_weight = report.profile.total_weight;
	if (options->as_json)
		write_json(&report, out);
	else if (options->sections.count)
		print_chosen_sections(&report);
	else
		print_usual_sections(&report);
	report_free(&report);
	return has_weight;
}
