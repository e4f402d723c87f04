#include "record/session.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/version.h"
#include "record/capture_output.h"

#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)
#define TERMINATION_GRACE_NS (2 * NS_PER_SECOND)
#define FINISH_PATIENCE_NS (5 * NS_PER_SECOND)

struct session {
	const struct session_options *options;
	struct session_result *result;
	struct signal_watch signals;
	struct invoker invoker;
	struct target target;
	struct output_file output;
	struct kallsyms kernel_symbols;
	struct probe *probe;
	struct recorder *recorder;
	struct utsname system;
	struct recording recording;
	uint64_t started_at;
	bool finished;
};

/* What the recording waits for, in the order of the poll array. Target processes follow. */
enum {
	WATCH_SIGNALS,
	WATCH_WRITE_FAILURE,
	WATCH_EXEC,
	WATCH_FIRST_PROCESS,
};

static bool is_launch(const struct session *session)
{
	return session->options->target->kind == TARGET_COMMAND;
}

static int open_output(struct session *session, struct error *err)
{
	struct recorder_options options = {
		.catalog = session->options->catalog,
		.sink = session->options->sink,
		.warner = session->options->warner,
	};

	if (capture_output_open(&session->output, session->options->output_path, &session->invoker,
				session->options->warner, err))
		return -err->code;
	options.output_fd = session->output.fd;
	session->recorder = recorder_new(&options, err);
	return session->recorder ? 0 : -err->code;
}

static int open_target(struct session *session, struct error *err)
{
	const struct target_request *request = session->options->target;
	struct launch_options launch = {
		.command = &request->command,
		.signals = &session->signals,
		.user = session->invoker.known && !request->keep_root ? &session->invoker : NULL,
		.stdout_to_stderr = output_file_is_descriptor(&session->output, STDOUT_FILENO),
	};

	if (request->command.through_shell && request->no_children)
		warnf(recorder_warner(session->recorder),
		      "the command needs a shell, "
		      "and --no-children leaves out whatever that shell starts");
	if (is_launch(session))
		return target_launch(&session->target, request, &launch, err);
	return target_attach(&session->target, request, recorder_warner(session->recorder), err);
}

static void *load_kernel_symbols(void *table)
{
	kallsyms_load(table, "/proc/kallsyms");
	return NULL;
}

/* The kernel takes about as long to list its symbols as to verify the programs. */
static int open_probe(struct session *session, struct error *err)
{
	struct probe_options options = {
		.target = &session->target,
		.rate_hz = session->options->rate_hz,
		.scheduler_events = session->options->scheduler_events,
	};
	pthread_t loader;
	bool in_parallel =
		!pthread_create(&loader, NULL, load_kernel_symbols, &session->kernel_symbols);

	session->probe = probe_open(&options, recorder_warner(session->recorder), err);
	if (in_parallel)
		pthread_join(loader, NULL);
	else
		load_kernel_symbols(&session->kernel_symbols);
	if (!session->probe)
		return -err->code;
	if (!probe_abilities(session->probe)->kernel_stacks)
		kallsyms_free(&session->kernel_symbols);
	return 0;
}

static void describe_recording(struct session *session)
{
	const struct probe_abilities *abilities = probe_abilities(session->probe);

	uname(&session->system);
	session->recording = (struct recording){
		.recorder_version = BPFPROF_VERSION,
		.host = session->system.nodename,
		.kernel = session->system.release,
		.arch = BPFPROF_ARCH,
		.target = session->target.description,
		.cpus = get_nprocs(),
		.period_ns = abilities->period_ns,
		.start_ns = probe_now(session->probe),
		.start_unix_ns = clock_unix_now(),
		.has_scheduler_events = session->options->scheduler_events,
		.has_kernel_stacks = abilities->kernel_stacks,
		.has_kernel_time = abilities->uses_bpf,
	};
}

static int check_writes(struct session *session, struct error *err)
{
	int code = recorder_write_error(session->recorder);

	return code ? output_file_explain(&session->output, code, err) : 0;
}

static int check_not_interrupted(struct session *session, struct error *err)
{
	struct received_signal received;

	if (!signal_watch_take(&session->signals, &received))
		return 0;
	if (is_launch(session))
		session->result->exit_status = 128 + received.number;
	return error_set(err, EINTR, "got %s before the recording began%s",
			 text_signal(received.number).text,
			 is_launch(session) ? "; the command was not run" : "");
}

static int release_command(struct session *session, struct error *err)
{
	struct launch *launch = &session->target.launch;

	if (pidfd_is_alive(launch->pidfd) && launch_release(launch))
		return 0;
	launch_reap(launch);
	session->result->exit_status = launch_exit_status(launch);
	return error_set(err, ESRCH, "the command got %s before it could start",
			 text_signal(WTERMSIG(launch->wait_status)).text);
}

static int start(struct session *session, struct error *err)
{
	invoker_find(&session->invoker);
	if (signal_watch_open(&session->signals, err) || open_output(session, err) ||
	    open_target(session, err) || open_probe(session, err))
		return -err->code;
	describe_recording(session);
	if (recorder_start(session->recorder, session->probe, &session->target,
			   &session->kernel_symbols, &session->recording, err) ||
	    check_writes(session, err) || check_not_interrupted(session, err) ||
	    (!is_launch(session) && target_check_alive(&session->target, err)) ||
	    probe_start(session->probe, err))
		return -err->code;
	session->started_at = clock_now();
	return is_launch(session) ? release_command(session, err)
				  : output_file_commit(&session->output, true, err);
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

static void note_command_ended(struct session *session)
{
	struct launch *launch = &session->target.launch;
	struct recording *recording = &session->recording;

	launch_reap(launch);
	session->result->exit_status = launch_exit_status(launch);
	recording->wait_status = launch->wait_status;
	recording->rusage_user_ns = timeval_ns(launch->usage.ru_utime);
	recording->rusage_system_ns = timeval_ns(launch->usage.ru_stime);
	recording->rusage_voluntary_switches = launch->usage.ru_nvcsw;
	recording->rusage_involuntary_switches = launch->usage.ru_nivcsw;
}

static void show_progress(const struct session *session, bool ended)
{
	const struct session_options *options = session->options;
	struct recorder_progress progress = recorder_progress(session->recorder);

	if (options->show_progress)
		options->show_progress(options->progress_context, ended ? NULL : &progress,
				       clock_now() - session->started_at);
}

static void finish(struct session *session, enum recording_ending ending)
{
	if (session->finished || !session->recorder)
		return;
	session->finished = true;
	session->recording.ending = ending;
	session->recording.end_ns = session->probe ? probe_now(session->probe) : 0;
	recorder_finish(session->recorder, &session->recording);
}

/* An earlier capture is moved aside only once the command is known to have started. */
static int handle_exec(struct session *session, struct error *err)
{
	if (launch_read_outcome(&session->target.launch, err)) {
		session->result->exit_status =
			err->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
		return -err->code;
	}
	if (output_file_commit(&session->output, true, err)) {
		/* The command runs by now, and is not to be killed for this. */
		warnf(session->options->warner, "%s\n  the capture is %s instead", err->message,
		      session->output.temporary_path);
		free(session->output.temporary_path);
		session->output.temporary_path = NULL;
	}
	return 0;
}

/* Returns whether the recording should end. A command decides for itself what a signal means. */
static bool handle_signals(struct session *session)
{
	struct received_signal received;

	while (signal_watch_take(&session->signals, &received)) {
		if (!is_launch(session))
			return true;
		launch_forward(&session->target.launch, &received);
	}
	return false;
}

/* Returns whether every process has ended. A negative descriptor is left out of later polls. */
static bool handle_exits(struct pollfd *processes, size_t count)
{
	size_t alive = 0;

	for (size_t index = 0; index < count; index++) {
		if (processes[index].revents)
			processes[index].fd = -1;
		alive += processes[index].fd >= 0;
	}
	return count && !alive;
}

/* Returns why the recording ended, or a negative errno. */
static int watch(struct session *session, struct pollfd *watched, struct error *err)
{
	uint64_t duration_ns = session->options->duration_ns;
	uint64_t deadline = duration_ns ? session->started_at + duration_ns : UINT64_MAX;
	size_t process_count = session->target.processes.count;

	while (clock_now() < deadline) {
		uint64_t wake_at = session->options->show_progress
					   ? clock_now() + PROGRESS_INTERVAL_NS
					   : UINT64_MAX;

		watched[WATCH_EXEC].fd = is_launch(session) ? session->target.launch.channel : -1;
		if (poll(watched, WATCH_FIRST_PROCESS + process_count,
			 clock_ms_until(LESSER(wake_at, deadline))) < 0)
			continue;
		if (watched[WATCH_EXEC].revents && handle_exec(session, err))
			return -err->code;
		if (handle_signals(session))
			return ENDING_SIGNAL;
		if (handle_exits(watched + WATCH_FIRST_PROCESS, process_count))
			return is_launch(session) ? ENDING_COMMAND : ENDING_TARGET_GONE;
		if (watched[WATCH_WRITE_FAILURE].revents) {
			if (!is_launch(session))
				return ENDING_UNFINISHED;
			finish(session, ENDING_UNFINISHED);
			warnf(session->options->warner,
			      "the recording has stopped (%s); the command runs on",
			      strerror(recorder_write_error(session->recorder)));
			watched[WATCH_WRITE_FAILURE].fd = -1;
		}
		/* A command that ends at once should not make the terminal flicker. */
		if (!session->finished && clock_now() - session->started_at >= PROGRESS_INTERVAL_NS)
			show_progress(session, false);
	}
	return ENDING_DURATION;
}

static int record(struct session *session, struct error *err)
{
	size_t count = WATCH_FIRST_PROCESS + session->target.processes.count;
	AUTO_FREE struct pollfd *watched = must_calloc(count, sizeof(*watched));
	int ending;

	for (size_t index = 0; index < count; index++) {
		watched[index].events = POLLIN;
		if (index >= WATCH_FIRST_PROCESS)
			watched[index].fd =
				session->target.processes.items[index - WATCH_FIRST_PROCESS].pidfd;
	}
	watched[WATCH_SIGNALS].fd = session->signals.fd;
	watched[WATCH_WRITE_FAILURE].fd = recorder_failure_fd(session->recorder);
	ending = watch(session, watched, err);
	if (ending < 0)
		return ending;
	if (ending == ENDING_COMMAND)
		note_command_ended(session);
	finish(session, ending);
	if (ending == ENDING_DURATION && is_launch(session))
		launch_terminate(&session->target.launch, TERMINATION_GRACE_NS);
	/* The command may have ended, or been stopped all along, before its exec was noticed. */
	return is_launch(session) && session->target.launch.channel >= 0 ? handle_exec(session, err)
									 : 0;
}

static void wait_for_recorder(struct session *session)
{
	struct received_signal earlier;

	if (!session->recorder || recorder_wait(session->recorder, FINISH_PATIENCE_NS))
		return;
	while (signal_watch_take(&session->signals, &earlier))
		continue;
	signal_watch_undo(&session->signals);
	warnf(session->options->warner,
	      "still writing the capture; interrupt to leave it unfinished");
	while (!recorder_wait(session->recorder, FINISH_PATIENCE_NS))
		continue;
}

int session_run(const struct session_options *options, struct session_result *result,
		struct error *err)
{
	struct session session = {
		.options = options, .result = result, .signals.fd = -1, .output.fd = -1
	};
	bool failed;

	*result = (struct session_result){ 0 };
	failed = start(&session, err) || record(&session, err);
	finish(&session, ENDING_UNFINISHED);
	if (session.recorder)
		show_progress(&session, true);
	wait_for_recorder(&session);
	if (!failed && check_writes(&session, err)) {
		error_append(err, "\n  the %s written before that can be read",
			     text_size(recorder_progress(session.recorder).bytes).text);
		result->exit_status = 0;
		failed = true;
	}
	if (!failed)
		result->bytes_written = recorder_progress(session.recorder).bytes;

	recorder_free(session.recorder);
	probe_free(session.probe);
	target_close(&session.target);
	kallsyms_free(&session.kernel_symbols);
	output_file_close(&session.output);
	signal_watch_close(&session.signals);
	invoker_free(&session.invoker);
	return failed ? -err->code : 0;
}
