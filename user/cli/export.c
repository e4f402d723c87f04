#include "cli/export.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/export_output.h"
#include "cli/messages.h"
#include "cli/selection_options.h"
#include "cli/source_options.h"
#include "cli/values.h"
#include "export/html_diff.h"

struct export_settings {
	struct selection_settings selection;
	const struct exporter *exporter;
	const char *output_path;
	struct export_options options;
};

static int list_formats(struct error *err)
{
	error_append(err, "\n  choose with -f:");
	for (size_t index = 0; index < exporter_count; index++)
		error_append(err, "%s %s", index ? "," : "", exporters[index].name);
	return -err->code;
}

static int set_format(void *settings_pointer, const char *value, struct error *err)
{
	struct export_settings *settings = settings_pointer;
	AUTO_FREE char *shown = text_printable(value);

	settings->exporter = exporter_named(value);
	if (settings->exporter)
		return 0;
	error_set(err, EINVAL, "there is no format \"%s\"", shown);
	return list_formats(err);
}

static int set_output(void *settings, const char *value, struct error *err)
{
	return parse_path(value, &((struct export_settings *)settings)->output_path, err);
}

static int set_source(void *settings, const char *value, struct error *err)
{
	struct export_options *options = &((struct export_settings *)settings)->options;

	options->with_source = true;
	return value ? parse_source_directory(value, &options->source_directory, err) : 0;
}

static const struct option export_options[] = {
	OPTION('f', "format", "FORMAT", "see below; the extension of OUT can stand in for it",
	       set_format),
	OPTION('o', "output", "OUT", "where to write (default -, standard output)", set_output),
	FLAG_OPTION(0, "wakers", "add to each wait the stack and thread that ended it",
		    struct export_settings, options.with_wakers),
	OPTION(0, "source", "[=DIR]", "put the hot functions' source text in an html page",
	       set_source),
	FULL_COMMANDS_OPTION,
	{ 0 },
};

static int check_settings(void *settings_pointer, struct error *err)
{
	struct export_settings *settings = settings_pointer;
	enum view view = settings->selection.filter.view;

	if (settings->options.with_wakers && !views[view].has_waits)
		return error_set(err, EINVAL,
				 "only waits have wakers\n  add --view wait, wall or critical");
	if (!settings->exporter)
		settings->exporter = exporter_for_path(settings->output_path);
	if (!settings->exporter) {
		error_set(err, EINVAL, "no format was given");
		return list_formats(err);
	}
	if (settings->options.with_source && settings->exporter->write != export_html)
		return error_set(err, EINVAL, "only a page can hold source text\n  use -f html");
	settings->selection.has_time_axis = settings->exporter->has_timeline;
	settings->selection.filter.path =
		settings->exporter->has_timeline ? PATH_TIMES : PATH_NOTHING;
	return 0;
}

static int fill_output(const struct selection *selection, const struct exporter *exporter,
		       struct export_options options, struct export_output *output,
		       struct error *err)
{
	AUTO_FREE char *job = must_format("writing %s", exporter->name);

	if (exporter->is_binary && isatty(output->file.fd))
		return error_set(err, EINVAL,
				 "will not write %s to a terminal: it is a binary format\n"
				 "  name a file with -o FILE%s, or redirect the output",
				 exporter->name, exporter->extension);
	options.warner = &stderr_warner;
	options.percent_done = &output->progress.percent_done;
	export_warn_of_gaps(exporter, selection, options.warner);
	export_output_start(output, job);
	if (export_output_finish(output, exporter->write(selection, &options, output->stream), err))
		return -err->code;
	export_warn_of_size(exporter, output->progress.bytes, options.warner);
	return 0;
}

int write_export(const struct reading *reading, const struct selection *selection,
		 const struct exporter *exporter, struct export_options options, const char *path,
		 struct error *err)
{
	struct export_output output;
	bool failed;

	if (export_check_memory(exporter, selection, err))
		return -err->code;
	failed = export_output_open(&output, &reading->files, path, err) ||
		 fill_output(selection, exporter, options, &output, err);

	export_output_close(&output);
	return failed ? -err->code : 0;
}

int check_diff_path(const char *path, struct error *err)
{
	AUTO_FREE char *shown = text_printable(path);

	if (text_ends_with(path, ".svg") || text_ends_with(path, ".html"))
		return 0;
	return error_set(err, EINVAL,
			 "cannot tell the format of \"%s\"\n  end its name in .svg or .html",
			 shown);
}

int write_diff_export(const struct operands *inputs, const struct diff_tree *tree, const char *path,
		      struct error *err)
{
	__auto_type write_diff = text_ends_with(path, ".svg") ? export_diff_svg : export_diff_html;
	struct export_output output;
	int result = export_output_open(&output, inputs, path, err);

	if (!result) {
		export_output_start(&output, "writing");
		result = write_diff(tree, inputs->words.items, output.stream);
		result = export_output_finish(&output, result, err);
	}
	export_output_close(&output);
	return result;
}

static int export_selection(const struct reading *reading, const struct selection *selection,
			    const void *settings_pointer)
{
	const struct export_settings *settings = settings_pointer;
	struct error err;

	if (!(settings->options.with_source && leave_sudo(&err)) &&
	    !write_export(reading, selection, settings->exporter, settings->options,
			  settings->output_path, &err))
		return EXIT_SUCCESS;
	show_error(&err);
	return EXIT_FAILURE;
}

static int run(char **words)
{
	struct export_settings settings = { .selection.outline_commands = true,
					    .output_path = "-" };

	return run_on_selection(&export_command, words, &settings, check_settings,
				export_selection);
}

static void print_formats(FILE *out)
{
	fputs("\nFormats:\n", out);
	for (size_t index = 0; index < exporter_count; index++)
		fprintf(out, "  %-12s%-18s%s\n", exporters[index].name, exporters[index].extension,
			exporters[index].description);
}

const struct command export_command = {
	.name = "export",
	.arguments = "[FILE...] -f FORMAT [OPTION...]",
	.purpose = "Convert a capture for another tool",
	.groups = (const struct option_group[]){ { "Options", export_options },
						 { "View and filters", selection_options },
						 { 0 } },
	.print_more_help = print_formats,
	.run = run,
};
