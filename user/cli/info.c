#include "analysis/thread_states.h"
#include "cli/messages.h"
#include "cli/reading.h"
#include "report/info_text.h"

struct info_settings {
	bool json;
};

struct totals_sink {
	struct sink sink;
	struct totals totals;
	struct thread_states states;
};

static const struct option options[] = {
	FLAG_OPTION(0, "json", "as one JSON object", struct info_settings, json),
	{ 0 },
};

static void add_event(struct sink *sink, const struct event *event)
{
	struct totals_sink *counter = CONTAINER_OF(sink, struct totals_sink, sink);

	totals_add(&counter->totals, event);
	thread_states_add(&counter->states, event);
}

static int show_info(const struct reading *reading, const void *settings)
{
	const struct capture_facts *facts = capture_reader_facts(reading->reader);
	struct totals_sink counter = { .sink.add = add_event,
				       .totals.catalog = capture_reader_catalog(reading->reader) };

	capture_reader_replay(reading->reader, &counter.sink);
	if (((const struct info_settings *)settings)->json)
		print_info_json(stdout, &counter.totals, facts, counter.states.missing_switches);
	else
		print_info(stdout, &counter.totals, facts, counter.states.missing_switches);
	totals_free(&counter.totals);
	return finish_standard_output();
}

static int run(char **words)
{
	struct info_settings settings = { 0 };

	return run_on_captures(&info_command, words, &settings, NULL, show_info);
}

const struct command info_command = {
	.name = "info",
	.arguments = "[FILE] [--json]",
	.purpose = "Show a capture's metadata, counts and losses",
	.groups = (const struct option_group[]){ { "Options", options }, { 0 } },
	.run = run,
};
