#include "base/text.h"
#include "cli/messages.h"
#include "cli/reading.h"
#include "cli/values.h"
#include "report/functions_view.h"
#include "report/summary_view.h"

enum {
	DEFAULT_TOP = 15,
};

struct report_settings {
	uint64_t top;
};

struct report_sink {
	struct sink sink;
	struct summary *summary;
	struct profile profile;
};

static int set_top(void *settings, const char *value, struct error *err)
{
	return parse_number(value, 0, UINT32_MAX, "40", &((struct report_settings *)settings)->top,
			    err);
}

static const struct option options[] = {
	OPTION(0, "top", "N", "how many functions to list (default 15); 0 for all", set_top),
	{ 0 },
};

static void add_event(struct sink *sink, const struct event *event)
{
	struct report_sink *report = CONTAINER_OF(sink, struct report_sink, sink);

	sink_add(&report->summary->sink, event);
	sink_add(&report->profile.sink, event);
}

static int print_report(const struct reading *reading, const void *settings)
{
	const struct catalog *catalog = capture_reader_catalog(reading->reader);
	struct report_sink report = { .sink.add = add_event, .summary = summary_new(catalog) };
	struct terminal terminal = terminal_for(stdout);

	profile_init(&report.profile, catalog, VIEW_CPU, false);
	capture_reader_replay(reading->reader, &report.sink);
	summary_finish(report.summary);
	print_summary(&terminal, report.summary, false);
	print_top_functions(&terminal, &report.profile,
			    ((const struct report_settings *)settings)->top);
	vector_for_each(note, &report.summary->totals.notes) {
		AUTO_FREE char *printable = text_printable(*note);

		printf("%snote: %s\n", note == report.summary->totals.notes.items ? "\n" : "",
		       printable);
	}
	profile_free(&report.profile);
	summary_free(report.summary);
	return finish_standard_output();
}

static int run(char **words)
{
	struct report_settings settings = { .top = DEFAULT_TOP };

	return run_on_captures(&report_command, words, &settings, NULL, print_report);
}

const struct command report_command = {
	.name = "report",
	.arguments = "[FILE...] [OPTION...]",
	.purpose = "Show a capture's summary and its top functions",
	.groups = (const struct option_group[]){ { "Options", options }, { 0 } },
	.run = run,
};
