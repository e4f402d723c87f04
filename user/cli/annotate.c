#include <errno.h>

#include "annotate/listing.h"
#include "cli/messages.h"
#include "cli/selection_options.h"
#include "cli/source_options.h"
#include "cli/values.h"

struct annotate_settings {
	struct selection_settings selection;
	const char *function;
	const char *source_directory;
	const char *binary;
	bool shows_instructions;
};

static int set_source(void *settings, const char *value, struct error *err)
{
	return parse_source_directory(
		value, &((struct annotate_settings *)settings)->source_directory, err);
}

static int set_binary(void *settings, const char *value, struct error *err)
{
	return parse_path(value, &((struct annotate_settings *)settings)->binary, err);
}

static int set_function(void *settings, const char *value, struct error *err)
{
	((struct annotate_settings *)settings)->function = value;
	if (value && *value)
		return 0;
	return error_set(err, EINVAL,
			 "annotate needs a function's name\n  bpfprof report lists the heaviest");
}

static const struct option options[] = {
	FLAG_OPTION(0, "asm", "its instructions, between their lines", struct annotate_settings,
		    shows_instructions),
	OPTION(0, "source", "DIR", "where the source tree is now", set_source),
	OPTION(0, "binary", "FILE", "for --asm, where the recorded binary is now", set_binary),
	{ 0 },
};

static int annotate(const struct reading *reading, const struct selection *selection,
		    const void *settings_pointer)
{
	const struct annotate_settings *settings = settings_pointer;
	struct annotation annotation = { 0 };
	struct listing listing = {
		.annotation = &annotation,
		.sources = { .timeline = selection->timeline,
			     .directory = settings->source_directory },
		.binary = settings->binary,
		.warner = &stderr_warner,
		.out = stdout,
	};
	struct error err;
	bool failed = leave_sudo(&err) || annotation_init(&annotation, selection,
							  settings->function, &stderr_warner, &err);

	(void)reading;
	if (!failed && settings->shows_instructions)
		failed = listing_print_instructions(&listing, &err);
	else if (!failed)
		listing_print_lines(&listing);
	if (failed)
		show_error(&err);
	source_files_free(&listing.sources);
	annotation_free(&annotation);
	return failed ? EXIT_FAILURE : finish_standard_output();
}

static int run(char **words)
{
	struct annotate_settings settings = { .selection.filter.path = PATH_NOTHING };

	return run_on_selection(&annotate_command, words, &settings, NULL, annotate);
}

const struct command annotate_command = {
	.name = "annotate",
	.arguments = "FUNCTION [FILE...] [OPTION...]",
	.purpose = "Show a function's source or instructions, with each line's share",
	.groups = (const struct option_group[]){ { "Options", options },
						 { "View and filters", selection_options },
						 { 0 } },
	.take_first_operand = set_function,
	.run = run,
};
