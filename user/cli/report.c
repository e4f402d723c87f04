#include <errno.h>

#include "base/text.h"
#include "cli/messages.h"
#include "cli/selection_options.h"
#include "cli/values.h"
#include "report/report.h"

#define DEFAULT_LEAST_PERCENT 1.0

struct report_settings {
	struct selection_settings selection;
	struct report_options options;
};

static struct report_options *options_of(void *settings)
{
	return &((struct report_settings *)settings)->options;
}

static int set_top(void *settings, const char *value, struct error *err)
{
	return parse_row_limit(value, &options_of(settings)->top, err);
}

static int set_least_percent(void *settings, const char *value, struct error *err)
{
	return parse_percent(value, &options_of(settings)->least_percent, err);
}

static void choose(struct report_options *options, const struct section *section)
{
	vector_for_each(chosen, &options->sections) {
		if (*chosen == section)
			return;
	}
	vector_push(&options->sections, section);
}

static int add_section(struct report_options *options, const char *name, struct error *err)
{
	AUTO_FREE char *shown = text_printable(name);
	bool is_known = false;

	error_set(err, EINVAL, "there is no section \"%s\"\n  choose from: all", shown);
	for (size_t index = 0; index < report_section_count; index++) {
		error_append(err, ", %s", report_sections[index].name);
		if (strcmp(name, report_sections[index].name) != 0 && strcmp(name, "all") != 0)
			continue;
		choose(options, &report_sections[index]);
		is_known = true;
	}
	return is_known ? 0 : -err->code;
}

static int add_sections(void *settings, const char *value, struct error *err)
{
	AUTO_FREE char *copy = must_strdup(value);
	char *rest = copy;

	while (rest) {
		if (add_section(options_of(settings), strsep(&rest, ","), err))
			return -err->code;
	}
	return 0;
}

static const struct option options[] = {
	OPTION(0, "show", "SECTION,...", "these sections, listed below, or all", add_sections),
	OPTION(0, "top", "N", "rows in each table; 0 for all", set_top),
	OPTION(0, "min-percent", "PCT", "leave lighter branches out of trees (default 1)",
	       set_least_percent),
	FLAG_OPTION(0, "json", "every section and row, as one JSON object", struct report_settings,
		    options.as_json),
	{ 0 },
};

static int plan_reading(void *settings_pointer, struct error *err)
{
	struct report_settings *settings = settings_pointer;

	(void)err;
	settings->selection.filter.path = report_path_detail(&settings->options);
	settings->selection.needs_whole_capture = report_needs_whole_capture(&settings->options);
	return 0;
}

/* As struct terminal has them. The caller frees it. */
static char *name_captures(const struct operands *files)
{
	struct buffer words = { 0 };

	vector_for_each(path, &files->words) {
		AUTO_FREE char *shown = text_printable(*path);

		if (files->words.count == 1 && !strcmp(*path, DEFAULT_CAPTURE_PATH))
			break;
		buffer_printf(&words, " ");
		text_append_shell_word(&words, shown);
	}
	return buffer_text(&words);
}

static int print_report(const struct reading *reading, const struct selection *selection,
			const void *settings)
{
	struct report_options wanted = ((const struct report_settings *)settings)->options;
	AUTO_FREE char *captures = name_captures(&reading->files);
	const struct totals *totals = &selection->timeline->totals;
	/* Of a process that never ran, the usual report can only be about its waits. */
	bool only_waited = selection->view == VIEW_CPU && !totals->events[EVENT_SAMPLE] &&
			   totals->recording.has_scheduler_events && !wanted.as_json &&
			   !wanted.sections.count;
	struct selection shown =
		selection_in_view(selection, only_waited ? VIEW_WAIT : selection->view);
	bool has_weight;
	int status;

	wanted.captures = captures;
	has_weight = write_report(stdout, &shown, &wanted);
	status = finish_standard_output();
	if (!has_weight)
		warnf(&stderr_warner, "%s", selection_why_empty(&shown));
	return status;
}

static int run(char **words)
{
	struct report_settings settings = { .options.least_percent = DEFAULT_LEAST_PERCENT };
	int status =
		run_on_selection(&report_command, words, &settings, plan_reading, print_report);

	vector_free(&settings.options.sections);
	return status;
}

static void print_sections(FILE *out)
{
	fputs("\nSections:\n", out);
	for (size_t index = 0; index < report_section_count; index++)
		fprintf(out, "  %-12s%s\n", report_sections[index].name,
			report_sections[index].description);
	fputs("\nExamples:\n"
	      "  bpfprof report --view critical          what the elapsed time depended on\n"
	      "  bpfprof report --view wait              who waited where, and for whom\n"
	      "  bpfprof report --focus malloc --show callers\n"
	      "  bpfprof report --thread 'worker*' --from 2s --to 2.5s --view wall --show tree\n",
	      out);
}

const struct command report_command = {
	.name = "report",
	.arguments = "[FILE...] [OPTION...]",
	.purpose = "Show where a capture's time went",
	.groups = (const struct option_group[]){ { "Options", options },
						 { "View and filters", selection_options },
						 { 0 } },
	.print_more_help = print_sections,
	.run = run,
};
