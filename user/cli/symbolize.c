#include "debuginfo/symbolize.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/messages.h"
#include "cli/values.h"

static int set_output(void *settings, const char *value, struct error *err)
{
	return parse_path(value, &((struct symbolize_options *)settings)->output_path, err);
}

static const struct option options[] = {
	OPTION('o', "output", "OUT", "write a copy, and leave FILE as it is; - is standard output",
	       set_output),
	{ 0 },
};

static void print_module(const struct symbolized_module *module)
{
	AUTO_FREE char *path = text_printable(module->path);
	AUTO_FREE char *other = text_printable(module->other_build ? module->other_build : "");

	fprintf(stderr, "%s: of %s %s, %s got a name and %s a line", path,
		text_count(module->addresses).text,
		text_plural(module->addresses, "address", "addresses"),
		text_count(module->names_added).text, text_count(module->lines_added).text);
	if (module->left_unnamed)
		fprintf(stderr, "; %s still without a name", text_count(module->left_unnamed).text);
	fputc('\n', stderr);
	if (*other)
		fprintf(stderr, "  refused %s: its build id is not the recorded one\n", other);
}

static int print_result(const struct symbolize_options *settings,
			const struct symbolize_result *result)
{
	AUTO_FREE char *output = text_printable(settings->output_path);
	bool any_added = false;
	bool any_refused = false;
	bool any_unnamed = false;

	vector_for_each(module, &result->modules) {
		bool added = module->names_added || module->lines_added;

		if (added || module->left_unnamed || module->other_build)
			print_module(module);
		any_added |= added;
		any_refused |= module->other_build != NULL;
		any_unnamed |= module->left_unnamed != 0;
	}
	if (!any_added)
		fputs("bpfprof: found nothing to add\n", stderr);
	if (!any_added && (any_unnamed || any_refused))
		fputs("  name the recorded build's unstripped binary or debug file, install its "
		      "debug package, or set DEBUGINFOD_URLS\n",
		      stderr);
	if (result->was_written)
		fprintf(stderr, "wrote %s\n", strcmp(output, "-") ? output : "to standard output");
	return any_refused && !any_added ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_on(struct symbolize_options *settings, struct operands *operands)
{
	struct symbolize_result result = { 0 };
	struct error err;
	int status = EXIT_FAILURE;

	operands_join(operands);
	if (!operands->words.count)
		vector_push(&operands->words, DEFAULT_CAPTURE_PATH);
	settings->capture_path = operands->words.items[0];
	settings->paths = operands->words.items + 1;
	settings->path_count = operands->words.count - 1;
	if (!settings->output_path)
		settings->output_path = settings->capture_path;
	if (symbolize(settings, &result, &err))
		show_error(&err);
	else
		status = print_result(settings, &result);
	symbolize_result_free(&result);
	return status;
}

static int run(char **words)
{
	struct symbolize_options settings = { .warner = &stderr_warner };
	struct operands operands;
	int status;

	if (command_parse(&symbolize_command, words, &settings, &operands, &status))
		status = run_on(&settings, &operands);
	operands_free(&operands);
	return status;
}

static void print_more_help(FILE *out)
{
	fputs("\nEach PATH is a binary, a debug file, a directory to search for them, or a\n"
	      "perf-PID.map. The recorded paths, /usr/lib/debug and the servers in\n"
	      "DEBUGINFOD_URLS are searched too. Only files of the recorded build are used.\n"
	      "\nExamples:\n"
	      "  bpfprof symbolize                            after installing a debug package\n"
	      "  bpfprof symbolize prod.data server.debug     a capture of a stripped server\n"
	      "  bpfprof symbolize prod.data build/           whatever matches in a build tree\n",
	      out);
}

const struct command symbolize_command = {
	.name = "symbolize",
	.arguments = "[FILE [PATH...]] [-o OUT]",
	.purpose = "Add names and lines to a capture that was taken without them",
	.groups = (const struct option_group[]){ { "Options", options }, { 0 } },
	.print_more_help = print_more_help,
	.run = run,
};
