#include "cli/export_output.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/fatal_signals.h"
#include "base/file.h"
#include "store/plain_output.h"

/* What a fatal signal, or running out of memory, must remove. */
static const char *volatile unfinished_path;

static int check_not_an_input(const struct operands *inputs, const char *path, struct error *err)
{
	vector_for_each(file, &inputs->words) {
		if (file_is_same(*file, path))
			return error_set(err, EINVAL,
					 "will not write over %s, the capture being read\n"
					 "  choose another name with -o OUT",
					 path);
	}
	return 0;
}

static void remove_unfinished(void)
{
	if (unfinished_path)
		unlink(unfinished_path);
}

static void remove_and_die(int signal_number)
{
	remove_unfinished();
	raise(signal_number);
}

static void remove_on_signals(const char *path)
{
	static const int fatal_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

	unfinished_path = path;
	at_quick_exit(remove_unfinished);
	fatal_signals_watch(fatal_signals, ARRAY_LENGTH(fatal_signals), remove_and_die);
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

int export_output_open(struct export_output *output, const struct operands *inputs,
		       const char *path, struct error *err)
{
	*output = (struct export_output){ .file.fd = -1 };
	if (check_not_an_input(inputs, path, err) ||
	    plain_output_open(&output->file, path, inputs->words.items, inputs->words.count, err))
		return -err->code;
	remove_on_signals(output->file.has_temporary_name ? output->file.temporary_path : NULL);
	output->stream =
		fopencookie(output, "w", (cookie_io_functions_t){ .write = write_counted });
	if (!output->stream)
		return output_file_explain(&output->file, errno, err);
	setvbuf(output->stream, output->buffer, _IOFBF, sizeof(output->buffer));
	return 0;
}

void export_output_start(struct export_output *output, const char *job)
{
	if (!may_reach_terminal(&output->file))
		progress_line_start(&output->progress, job);
}

int export_output_finish(struct export_output *output, int result, struct error *err)
{
	fflush(output->stream);
	progress_line_stop(&output->progress);
	if (output->error || result)
		return output_file_explain(&output->file, output->error ? -output->error : -result,
					   err);
	unfinished_path = NULL;
	return output_file_commit(&output->file, false, err);
}

void export_output_close(struct export_output *output)
{
	if (output->stream)
		fclose(output->stream);
	unfinished_path = NULL;
	output_file_close(&output->file);
}
