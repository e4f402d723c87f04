#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/always_on_options.h"
#include "cli/held_streams.h"
#include "cli/messages.h"
#include "cli/target_options.h"
#include "cli/values.h"
#include "report/report.h"
#include "top/full_screen.h"
#include "top/screen.h"

#define DEFAULT_WINDOW_NS (5 * NS_PER_SECOND)
#define MAX_WINDOW_NS (60 * NS_PER_SECOND)
#define DEFAULT_FLIGHT_NS (30 * NS_PER_SECOND)

enum {
	MAX_KEPT_MESSAGES = 100,
};

struct top {
	struct session_host host;
	struct top_screen screen;
	struct held_streams streams;
	FILE *in;
	FILE *out;
	const char *target;

	pthread_mutex_t lock;
	/* While the screen is up, messages wait here, and the newest is shown on it. */
	bool holds_messages;
	VECTOR(char *) messages;
	size_t messages_left_out;
	char *newest_message;
};

static void say(struct top *top, const char *prefix, const char *text)
{
	pthread_mutex_lock(&top->lock);
	free(top->newest_message);
	top->newest_message = must_format("%s%.*s", prefix, (int)strcspn(text, "\n"), text);
	if (!top->holds_messages)
		fprintf(stderr, "bpfprof: %s%s\n", prefix, text);
	else if (top->messages.count < MAX_KEPT_MESSAGES)
		vector_push(&top->messages, must_format("%s%s", prefix, text));
	else
		top->messages_left_out++;
	pthread_mutex_unlock(&top->lock);
}

static void warn(void *top, const char *text)
{
	say(top, "warning: ", text);
}

static void announce(void *top, const char *text)
{
	say(top, "", text);
}

static int start(struct session_host *host, const struct recording *recording, struct error *err)
{
	struct top *top = CONTAINER_OF(host, struct top, host);

	top->target = recording->target;
	held_streams_restore(&top->streams);
	return full_screen_enter(top->in, top->out, err);
}

static enum session_request attend(struct session_host *host,
				   const struct recorder_progress *progress, uint64_t elapsed_ns)
{
	struct top *top = CONTAINER_OF(host, struct top, host);
	struct pollfd hung_up = { .fd = host->input_fd };
	AUTO_FREE char *message = NULL;
	enum top_request command;

	if (poll(&hung_up, 1, 0) > 0)
		return REQUEST_STOP;
	pthread_mutex_lock(&top->lock);
	message = must_strdup(top->newest_message ? top->newest_message : "");
	pthread_mutex_unlock(&top->lock);
	command = top_screen_update(&top->screen, &(struct top_status){ top->target, elapsed_ns,
									progress->lost, message });
	if (command == TOP_GO_ON)
		return REQUEST_NOTHING;
	return command == TOP_SAVE ? REQUEST_DUMP : REQUEST_STOP;
}

static void release_messages(struct top *top)
{
	pthread_mutex_lock(&top->lock);
	top->holds_messages = false;
	vector_for_each(message, &top->messages) {
		fprintf(stderr, "bpfprof: %s\n", *message);
		free(*message);
	}
	vector_free(&top->messages);
	if (top->messages_left_out)
		fprintf(stderr, "bpfprof: and %zu more messages\n", top->messages_left_out);
	top->messages_left_out = 0;
	pthread_mutex_unlock(&top->lock);
}

static void linger(struct session_host *host)
{
	full_screen_leave();
	release_messages(CONTAINER_OF(host, struct top, host));
}

static void end(struct session_host *host)
{
	struct top *top = CONTAINER_OF(host, struct top, host);

	full_screen_leave();
	held_streams_restore(&top->streams);
	held_streams_show(&top->streams);
	release_messages(top);
}

/* Standard input may be the command's pipe. */
static int open_terminal(struct top *top, struct error *err)
{
	if (!isatty(STDOUT_FILENO))
		return error_set(err, ENOTTY,
				 "top needs a terminal for its standard output\n"
				 "  without one, record with -d TIME and run: bpfprof report");
	top->out = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
	top->in = isatty(STDIN_FILENO) ? fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r")
				       : fopen("/dev/tty", "re");
	if (!top->in || !top->out)
		return error_set(err, errno, "cannot open the terminal: %s", strerror(errno));
	top->host.input_fd = fileno(top->in);
	return full_screen_check(STDOUT_FILENO, err);
}

static int watch(struct top *top, const struct recording_settings *settings)
{
	struct catalog *catalog = catalog_new();
	struct live_summary *summary = live_summary_new(catalog);
	struct sink_adapter summary_sink = sink_adapter_for(&summary->sink);
	struct top_slicer *slicer = top_slicer_new(catalog, settings->window_ns);
	struct session_options session = {
		.sinks =
			(struct live_sink *[]){ top_slicer_sink(slicer), &summary_sink.live, NULL },
		.catalog = catalog,
		.warner = &(struct warner){ warn, top },
		.announcer = &(struct warner){ announce, top },
		.host = &top->host,
	};
	struct session_result result;

	top->screen.slicer = slicer;
	top->screen.window.length_ns = settings->window_ns;
	if (run_session(settings, &session, &result))
		write_closing_report(stderr, summary, NULL);
	top_screen_free(&top->screen);
	top_slicer_free(slicer);
	live_summary_free(summary);
	catalog_free(catalog);
	return result.exit_status;
}

static int show_top(const struct recording_settings *settings)
{
	struct top top = {
		.host = { .start = start, .attend = attend, .linger = linger, .end = end },
		.streams = HELD_STREAMS_NONE,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.holds_messages = true,
	};
	int status = failure_status(settings);
	struct error err;

	if (open_terminal(&top, &err) ||
	    (settings->target.kind == TARGET_COMMAND && held_streams_divert(&top.streams, &err)))
		show_error(&err);
	else
		status = watch(&top, settings);
	if (top.in)
		fclose(top.in);
	if (top.out)
		fclose(top.out);
	free(top.newest_message);
	return status;
}

static int set_window(void *settings, const char *value, struct error *err)
{
	uint64_t *ns = &((struct recording_settings *)settings)->window_ns;

	if (parse_duration(value, ns, err))
		return -err->code;
	if (*ns > MAX_WINDOW_NS)
		return error_set(err, ERANGE, "%s is too long\n  give at most 1m", value);
	return 0;
}

static int check_settings(struct recording_settings *settings, struct error *err)
{
	if (!settings->window_ns)
		settings->window_ns = DEFAULT_WINDOW_NS;
	if (!settings->store.flight_ns)
		settings->store.flight_ns = DEFAULT_FLIGHT_NS;
	settings->store.on_request_only = true;
	return check_always_on_options(settings, err);
}

static int run(char **words)
{
	return run_recording_command(&top_command, words, check_settings, show_top);
}

static const struct option options[] = {
	OPTION(0, "window", "TIME", "how far back the screen looks (default 5s)", set_window),
	OPTION(0, "flight", "TIME", "how much the key s saves (default 30s)", set_flight),
	FLIGHT_MEMORY_OPTION,
	OPTION('o', "output", "FILE",
	       "s writes FILE.1, FILE.2... (default " DEFAULT_CAPTURE_PATH ")", set_output),
	{ 0 },
};

static void print_keys(FILE *out)
{
	fputs("\nKeys:\n"
	      "  1, 2, 3, Tab            functions, waits, threads\n"
	      "  Up, Down, j, k          choose a row; also PgUp, PgDn, Home, End\n"
	      "  Enter, Right            its callers; for a thread, its functions and waits\n"
	      "  Esc, Left               back\n"
	      "  <, >, r                 sort by another column; reverse\n"
	      "  p, Space                pause the screen; the recording goes on\n"
	      "  s                       save the recent past as a capture\n"
	      "  q                       quit; a launched command gets SIGTERM\n",
	      out);
}

const struct command top_command = {
	.name = "top",
	.arguments = "TARGET [OPTION...]",
	.purpose = "Watch hot functions, waits and threads live",
	.groups = (const struct option_group[]){ { "Target", target_options },
						 { "Threads and children", thread_options },
						 { "Recording", sampling_options },
						 { "Screen", options },
						 { 0 } },
	.print_more_help = print_keys,
	.refuse_operand = refuse_stray_word,
	.run = run,
};
