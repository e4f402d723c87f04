#include "cli/export.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/progress_line.h"
#include "cli/selection_options.h"

#define EXPORT_MODE 0666

struct export_settings {
	struct selection_settings selection;
	const struct exporter *exporter;
	const char *output_path;
	struct export_options options;
};

/* Behind the exporter's stream. */
struct export_output {
	struct output_file file;
	struct progress_line progress;
	/* The first write's that failed, as a negative errno value. */
	int error;
};

/* What a signal that ends the process must remove. */
static const char *volatile unfinished_path;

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

static const struct option export_options[] = {
	OPTION('f', "format", "FORMAT", "see below; the extension of OUT can stand in for it",
	       set_format),
	OPTION('o', "output", "OUT", "where to write (default -, standard output)", set_output),
	FLAG_OPTION(0, "wakers", "add to each wait the stack and thread that ended it",
		    struct export_settings, options.with_wakers),
	{ 0 },
};

static int check_settings(void *settings_pointer, struct error *err)
{
	struct export_settings *settings = settings_pointer;
	enum view view = settings->selection.filter.view;

	if (settings->options.with_wakers && (view == VIEW_CPU || view == VIEW_ZONES))
		return error_set(err, EINVAL,
				 "only waits have wakers\n  add --view wait, wall or critical");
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

static void remove_and_die(int signal_number)
{
	if (unfinished_path)
		unlink(unfinished_path);
	raise(signal_number);
}

static void remove_on_signals(const char *path)
{
	static const int fatal_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	const struct sigaction action = { .sa_handler = remove_and_die, .sa_flags = SA_RESETHAND };

	unfinished_path = path;
	for (size_t index = 0; index < ARRAY_LENGTH(fatal_signals); index++) {
		struct sigaction current;

		if (!sigaction(fatal_signals[index], NULL, &current) &&
		    current.sa_handler == SIG_DFL)
			sigaction(fatal_signals[index], &action, NULL);
	}
	/* The write then fails, and that is reported. */
	signal(SIGXFSZ, SIG_IGN);
}

static ssize_t write_counted(void *context, const char *bytes, size_t length)
{
	struct export_output *output = context;

	if (!output->error)
		output->error = file_write_all(output->file.fd, bytes, length);
	if (output->error)
		return 0;
	output->progress.bytes += length;
	return (ssize_t)length;
}

/* The next command of a pipeline may be a pager. */
static bool may_reach_terminal(const struct output_file *file)
{
	return isatty(file->fd) || (!strcmp(file->path, "-") && lseek(file->fd, 0, SEEK_CUR) < 0);
}

/* Returns 0 or a negative errno value. */
static int run_exporter(const struct selection *selection, const struct exporter *exporter,
			struct export_options options, struct export_output *output)
{
	AUTO_FREE char *job = must_format("writing %s", exporter->name);
	FILE *out = fopencookie(output, "w", (cookie_io_functions_t){ .write = write_counted });
	char buffer[64 * 1024];
	int error;

	if (!out)
		return -errno;
	setvbuf(out, buffer, _IOFBF, sizeof(buffer));
	options.warner = &stderr_warner;
	options.percent_done = &output->progress.percent_done;
	if (!may_reach_terminal(&output->file))
		progress_line_start(&output->progress, job);
	error = exporter->write(selection, &options, out);
	fclose(out);
	progress_line_stop(&output->progress);
	return output->error ? output->error : error;
}

static int fill_output(const struct selection *selection, const struct exporter *exporter,
		       struct export_options options, struct export_output *output,
		       struct error *err)
{
	int error;

	if (exporter->is_binary && isatty(output->file.fd))
		return error_set(err, EINVAL,
				 "will not write %s to a terminal: it is a binary format\n"
				 "  name a file with -o FILE%s, or redirect the output",
				 exporter->name, exporter->extension);
	remove_on_signals(output->file.temporary_path);
	export_warn_of_gaps(exporter, selection, &stderr_warner);
	error = run_exporter(selection, exporter, options, output);
	unfinished_path = NULL;
	if (error)
		return output_file_explain(&output->file, -error, err);
	export_warn_of_size(exporter, output->progress.bytes, &stderr_warner);
	return output_file_commit(&output->file, false, err);
}

int write_export(const struct reading *reading, const struct selection *selection,
		 const struct exporter *exporter, struct export_options options, const char *path,
		 struct error *err)
{
	struct export_output output = { .file.fd = -1 };
	bool failed = check_not_an_input(reading, path, err) ||
		      output_file_open(&output.file, path, EXPORT_MODE, err) ||
		      fill_output(selection, exporter, options, &output, err);

	output_file_close(&output.file);
	return failed ? -err->code : 0;
}

static int export_selection(const struct reading *reading, const struct selection *selection,
			    const void *settings_pointer)
{
	const struct export_settings *settings = settings_pointer;
	struct error err;

	if (!write_export(reading, selection, settings->exporter, settings->options,
			  settings->output_path, &err))
		return EXIT_SUCCESS;
	show_error(&err);
	return EXIT_FAILURE;
}

static int run(char **words)
{
	struct export_settings settings = { .output_path = "-" };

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
