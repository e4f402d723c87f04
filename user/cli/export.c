#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output_file.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/reading.h"
#include "export/exporter.h"

#define EXPORT_MODE 0666

struct export_settings {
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
	((struct export_settings *)settings)->output_path = value;
	return *value ? 0 : error_set(err, EINVAL, "the path is empty");
}

static int set_view(void *settings, const char *value, struct error *err)
{
	AUTO_FREE char *shown = text_printable(value);

	error_set(err, EINVAL, "there is no view \"%s\"\n  choose one of:", shown);
	for (enum view view = 0; view < VIEW_COUNT; view++) {
		error_append(err, "%s %s", view ? "," : "", view_names[view]);
		if (!strcmp(value, view_names[view])) {
			((struct export_settings *)settings)->options.view = view;
			return 0;
		}
	}
	return -err->code;
}

static const struct option options[] = {
	OPTION('f', "format", "FORMAT", "see below; the extension of OUT can stand in for it",
	       set_format),
	OPTION('o', "output", "OUT", "where to write (default -, standard output)", set_output),
	OPTION(0, "view", "VIEW", "cpu (default), wait (blocked or runnable), or wall (both)",
	       set_view),
	FLAG_OPTION(0, "wakers", "add to each wait the stack and thread that ended it",
		    struct export_settings, options.with_wakers),
	{ 0 },
};

static int check_settings(void *settings_pointer, struct error *err)
{
	struct export_settings *settings = settings_pointer;

	if (settings->options.with_wakers && settings->options.view == VIEW_CPU)
		return error_set(err, EINVAL,
				 "only waits have wakers\n  add --view wait or --view wall");
	if (!settings->exporter)
		settings->exporter = exporter_for_path(settings->output_path);
	if (settings->exporter)
		return 0;
	error_set(err, EINVAL, "no format was given");
	return list_formats(err);
}

static int check_not_an_input(const struct reading *reading, const char *path, struct error *err)
{
	struct stat output;
	struct stat input;

	if (!strcmp(path, "-") || stat(path, &output))
		return 0;
	vector_for_each(file, &reading->files.words) {
		if (!stat(*file, &input) && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return error_set(err, EINVAL,
					 "will not write over %s, the capture being read\n"
					 "  choose another name with -o OUT",
					 path);
	}
	return 0;
}

static int write_export(const struct reading *reading, const struct export_settings *settings,
			struct output_file *output, struct error *err)
{
	FILE *out;
	bool failed;

	if (check_not_an_input(reading, settings->output_path, err) ||
	    output_file_open(output, settings->output_path, EXPORT_MODE, err))
		return -err->code;
	out = fdopen(dup(output->fd), "w");
	if (!out)
		return output_file_explain(output, errno, err);
	settings->exporter->write(reading->reader, &settings->options, out);
	failed = ferror(out);
	if (fclose(out) || failed)
		return output_file_explain(output, errno, err);
	return output_file_commit(output, false, err);
}

static int export_capture(const struct reading *reading, const void *settings)
{
	struct output_file output = { .fd = -1 };
	struct error err;
	bool failed = write_export(reading, settings, &output, &err);

	output_file_close(&output);
	if (failed)
		show_error(&err);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(char **words)
{
	struct export_settings settings = { .output_path = "-", .options.warner = &stderr_warner };

	return run_on_captures(&export_command, words, &settings, check_settings, export_capture);
}

static void print_formats(FILE *out)
{
	fputs("\nFormats:\n", out);
	for (size_t index = 0; index < exporter_count; index++)
		fprintf(out, "  %-12s%-12s%s\n", exporters[index].name, exporters[index].extension,
			exporters[index].description);
}

const struct command export_command = {
	.name = "export",
	.arguments = "[FILE...] -f FORMAT [OPTION...]",
	.purpose = "Convert a capture for another tool",
	.groups = (const struct option_group[]){ { "Options", options }, { 0 } },
	.print_more_help = print_formats,
	.run = run,
};
