#include <errno.h>
#include <malloc.h>

#include "base/text.h"
#include "cli/messages.h"
#include "cli/status_line.h"
#include "cli/target_options.h"
#include "cli/values.h"
#include "record/session.h"
#include "report/summary_view.h"

enum {
	OWN_MAPPING_BYTES = 256 << 10,
};

struct record_settings {
	struct target_request target;
	const char *output_path;
	uint64_t rate_hz;
	uint64_t duration_ns;
	bool cpu_only;
	bool quiet;
};

static int set_rate(void *settings, const char *value, struct error *err)
{
	return parse_number(value, 1, INT32_MAX, "999",
			    &((struct record_settings *)settings)->rate_hz, err);
}

static int set_duration(void *settings, const char *value, struct error *err)
{
	return parse_duration(value, &((struct record_settings *)settings)->duration_ns, err);
}

static int set_output(void *settings, const char *value, struct error *err)
{
	((struct record_settings *)settings)->output_path = value;
	return *value ? 0 : error_set(err, EINVAL, "the path is empty");
}

static const struct option options[] = {
	OPTION('F', "frequency", "HZ", "samples a second on each CPU (default 999)", set_rate),
	OPTION('d', "duration", "TIME", "stop after 500ms, 10s, 2m...; a launched command is ended",
	       set_duration),
	OPTION('o', "output", "FILE",
	       "the capture (default " DEFAULT_CAPTURE_PATH "); - is standard output", set_output),
	FLAG_OPTION(0, "cpu-only", "no scheduler events: no waits or wakers, less overhead",
		    struct record_settings, cpu_only),
	FLAG_OPTION('q', "quiet", "no status line or summary", struct record_settings, quiet),
	{ 0 },
};

static void print_next_steps(const char *path, uint64_t bytes)
{
	AUTO_FREE char *shown = text_printable(path);
	AUTO_BUFFER struct buffer argument = { 0 };

	if (!strcmp(path, "-")) {
		fprintf(stderr, "\nwrote %s to standard output\n", text_size(bytes).text);
		return;
	}
	if (strcmp(path, DEFAULT_CAPTURE_PATH) != 0) {
		buffer_printf(&argument, " ");
		text_append_shell_word(&argument, shown);
	}
	fprintf(stderr, "\nwrote %s (%s) · next: bpfprof report%s\n", shown, text_size(bytes).text,
		buffer_text(&argument));
}

static void ignore_event(struct sink *sink, const struct event *event)
{
	(void)sink;
	(void)event;
}

static int record(const struct record_settings *settings)
{
	bool is_launch = settings->target.kind == TARGET_COMMAND;
	struct status_line line = { .shares_terminal = is_launch,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
	struct warner warner = { status_line_warn, &line };
	struct catalog *catalog = catalog_new();
	struct summary *summary = summary_new(catalog);
	struct sink no_summary = { ignore_event };
	struct session_options session = {
		.target = &settings->target,
		.output_path = settings->output_path,
		.rate_hz = settings->rate_hz,
		.duration_ns = settings->duration_ns,
		.scheduler_events = !settings->cpu_only,
		.sink = settings->quiet ? &no_summary : &summary->sink,
		.catalog = catalog,
		.warner = &warner,
		.show_progress =
			!settings->quiet && status_line_possible() ? status_line_show : NULL,
		.progress_context = &line,
	};
	struct session_result result;
	struct error err;

	/* Tables and batches are large and short-lived. Left to itself, malloc would soon keep them
	 * on its heap, copy them as they grow, and never give the memory back. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	if (session_run(&session, &result, &err)) {
		show_error(&err);
		if (!result.exit_status)
			result.exit_status = is_launch ? EXIT_RECORDER_FAILED : EXIT_FAILURE;
	} else if (!settings->quiet) {
		struct terminal terminal = terminal_for(stderr);

		summary_finish(summary);
		print_summary(&terminal, summary, true);
		print_next_steps(settings->output_path, result.bytes_written);
	}
	summary_free(summary);
	catalog_free(catalog);
	return result.exit_status;
}

static int check_settings(struct record_settings *settings, const struct operands *operands,
			  struct error *err)
{
	if (target_options_finish(&settings->target, operands, err))
		return -err->code;
	if (settings->target.kind == TARGET_NONE)
		return error_set(
			err, EINVAL,
			"nothing to record\n"
			"  launch a command with -c 'CMD' or -- CMD, or attach with -p PID; "
			"see bpfprof --help");
	return 0;
}

static int run(char **words)
{
	struct record_settings settings = { .output_path = DEFAULT_CAPTURE_PATH,
					    .rate_hz = DEFAULT_RATE_HZ };
	struct operands operands;
	struct error err;
	int status;

	if (command_parse(&record_command, words, &settings, &operands, &status))
		status = check_settings(&settings, &operands, &err)
				 ? command_usage_error(&record_command, &err)
				 : record(&settings);
	operands_free(&operands);
	target_request_free(&settings.target);
	return status;
}

static void print_examples(FILE *out)
{
	fputs("\nExamples:\n"
	      "  sudo bpfprof -c 'make -j2'            where a build's time goes\n"
	      "  sudo bpfprof -p 1234 -d 10s           ten seconds of a running server\n"
	      "  sudo bpfprof -n redis-server -d 1     what a process is waiting for\n"
	      "  sudo bpfprof -F 9999 -- ./bench 3     a short run, sampled more often\n"
	      "  bpfprof report                        the top functions of the last capture\n"
	      "  bpfprof export -f folded | flamegraph.pl > cpu.svg\n"
	      "\nA launch exits with its command's status; 125 if bpfprof fails, "
	      "126 or 127 if the\n"
	      "command cannot run. All else exits 0, 1 on failure, or 2 on a usage error.\n",
	      out);
}

const struct command record_command = {
	.name = "record",
	.arguments = "TARGET [OPTION...]",
	.purpose = "Record where a program's time goes (the default command)",
	.groups = (const struct option_group[]){ { "Target", target_options },
						 { "Threads and children", thread_options },
						 { "Recording", options },
						 { 0 } },
	.print_more_help = print_examples,
	.refuse_operand = refuse_stray_word,
	.run = run,
};
