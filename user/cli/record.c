#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/always_on_options.h"
#include "cli/messages.h"
#include "cli/status_line.h"
#include "cli/target_options.h"
#include "cli/tracy_options.h"
#include "report/report.h"
#include "report/summary_text.h"

struct record_host {
	struct session_host host;
	const struct recording_settings *settings;
	struct status_line line;
	struct warner warner;
	struct warner announcer;
	struct live_summary *summary;
	/* NULL without --tracy. */
	struct tracy_server *tracy;
};

static const struct option output_options[] = {
	OPTION('o', "output", "FILE",
	       "the capture (default " DEFAULT_CAPTURE_PATH "); - is standard output", set_output),
	FLAG_OPTION('q', "quiet", "no status line or summary", struct recording_settings, quiet),
	{ 0 },
};

static void print_next_steps(const char *path, uint64_t bytes, const struct totals *totals)
{
	AUTO_FREE char *shown = text_printable(path);
	AUTO_BUFFER struct buffer argument = { 0 };
	bool has_path = is_like_a_build(totals) && totals->recording.ending == ENDING_COMMAND &&
			totals->events[EVENT_WAKE];

	if (!strcmp(path, "-")) {
		fprintf(stderr, "\nwrote %s to standard output\n", text_size(bytes).text);
		return;
	}
	if (strcmp(path, DEFAULT_CAPTURE_PATH) != 0) {
		buffer_printf(&argument, " ");
		text_append_shell_word(&argument, shown);
	}
	fprintf(stderr, "\nwrote %s (%s) · next: bpfprof report%s%s, bpfprof view%s\n", shown,
		text_size(bytes).text, buffer_text(&argument), has_path ? " --view critical" : "",
		buffer_text(&argument));
}

static void print_rotation_steps(const char *path, const struct session_result *result)
{
	AUTO_FREE char *shown = text_printable(path);
	AUTO_BUFFER struct buffer argument = { 0 };

	text_append_shell_word(&argument, shown);
	fprintf(stderr, "\nwrote %s, up to %s.%" PRIu64 " · next: bpfprof report %s.[0-9]*\n",
		text_size(result->bytes_written).text, shown, result->file_number,
		buffer_text(&argument));
}

static void print_outcome(struct record_host *host, const struct session_result *result)
{
	const char *path = host->settings->store.path;
	AUTO_FREE char *shown = text_printable(path);
	AUTO_BUFFER struct buffer captures = { 0 };

	if (result->file_number || strcmp(path, DEFAULT_CAPTURE_PATH) != 0) {
		buffer_printf(&captures, " ");
		text_append_shell_word(&captures, shown);
		buffer_printf(&captures, "%s", result->file_number ? ".[0-9]*" : "");
	}
	write_closing_report(stderr, host->summary,
			     strcmp(path, "-") ? buffer_text(&captures) : NULL);
	if (result->file_number)
		print_rotation_steps(path, result);
	else
		print_next_steps(path, result->bytes_written, &host->summary->totals);
}

static int start(struct session_host *session_host, const struct recording *recording,
		 struct error *err)
{
	struct record_host *host = CONTAINER_OF(session_host, struct record_host, host);
	const struct store_request *store = &host->settings->store;

	(void)recording;
	if (store->flight_ns && !host->settings->quiet)
		warnf(&host->announcer, "keeping the last %s in memory; to write it: kill -USR2 %d",
		      text_duration(store->flight_ns).text, getpid());
	return host->tracy ? tracy_server_start(host->tracy, err) : 0;
}

static enum session_request show_progress(struct session_host *host,
					  const struct recorder_progress *progress,
					  uint64_t elapsed_ns)
{
	status_line_show(&CONTAINER_OF(host, struct record_host, host)->line, progress, elapsed_ns);
	return REQUEST_NOTHING;
}

static void hide_progress(struct session_host *host)
{
	show_progress(host, NULL, 0);
}

/* Whoever has just interrupted the recording does not want to wait for a viewer. */
static void finish_stream(struct tracy_server *tracy, const struct session_result *result)
{
	struct signal_watch signals = { .fd = -1 };
	struct error err;

	if (signal_watch_open(&signals, &err))
		show_error(&err);
	else
		tracy_server_finish(tracy, !result->interrupted, signals.fd);
	signal_watch_close(&signals);
}

static int run_hosted(struct record_host *host, struct catalog *catalog)
{
	const struct recording_settings *settings = host->settings;
	struct sink_adapter summary_sink = sink_adapter_for(&host->summary->sink);
	struct live_sink *sinks[3] = { NULL };
	struct session_options session = {
		.sinks = sinks,
		.catalog = catalog,
		.warner = &host->warner,
		.announcer = &host->announcer,
		.host = &host->host,
	};
	struct session_result result;
	size_t sink_count = 0;

	if (!settings->quiet)
		sinks[sink_count++] = &summary_sink.live;
	if (host->tracy)
		sinks[sink_count] = tracy_server_sink(host->tracy);
	if (!run_session(settings, &session, &result))
		return result.exit_status;
	if (!settings->quiet)
		print_outcome(host, &result);
	if (host->tracy)
		finish_stream(host->tracy, &result);
	return result.exit_status;
}

static int record(const struct recording_settings *settings)
{
	struct catalog *catalog = catalog_new();
	struct record_host host = {
		.host = { .start = start, .end = hide_progress, .input_fd = -1 },
		.settings = settings,
		.line = { .shares_terminal = settings->target.kind == TARGET_COMMAND,
			  .lock = PTHREAD_MUTEX_INITIALIZER },
		.warner = { status_line_warn, &host.line },
		.announcer = { status_line_announce, &host.line },
		.summary = live_summary_new(catalog),
	};
	struct tracy_options tracy = { .request = &settings->tracy,
				       .catalog = catalog,
				       .outline_target = !settings->target.full_commands,
				       .warner = &host.warner,
				       .announcer = &host.announcer };
	int status = failure_status(settings);
	struct error err;

	if (!settings->quiet && status_line_possible())
		host.host.attend = show_progress;
	if (settings->tracy.enabled && !(host.tracy = tracy_server_open(&tracy, &err)))
		show_error(&err);
	else
		status = run_hosted(&host, catalog);
	tracy_server_free(host.tracy);
	live_summary_free(host.summary);
	catalog_free(catalog);
	return status;
}

static int check_settings(struct recording_settings *settings, struct error *err)
{
	if (settings->kill_after_ns && !settings->duration_ns)
		return error_set(err, EINVAL, "--kill-after needs -d TIME");
	if (check_always_on_options(settings, err))
		return -err->code;
	return check_tracy_options(&settings->tracy, err);
}

static int run(char **words)
{
	return run_recording_command(&record_command, words, check_settings, record);
}

static void print_examples(FILE *out)
{
	fputs("\nExamples:\n"
	      "  sudo bpfprof -c 'make -j2'            where a build's time goes\n"
	      "  sudo bpfprof -p 1234 -d 10s           ten seconds of a running server\n"
	      "  sudo bpfprof -n redis-server -d 1     what a process is waiting for\n"
	      "  sudo bpfprof -F 9999 -- ./bench 3     a short run, sampled more often\n"
	      "  sudo bpfprof -p 1234 --flight 30s --trigger lock:100ms    catch a rare stall\n"
	      "  sudo bpfprof --tracy -n game          watch it live in the Tracy profiler\n"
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
						 { "Recording", sampling_options },
						 { "Output", output_options },
						 { "Always on", always_on_options },
						 { "Tracy", tracy_options },
						 { "Tracy's backlog", live_tracy_options },
						 { 0 } },
	.print_more_help = print_examples,
	.refuse_operand = refuse_stray_word,
	.run = run,
};
