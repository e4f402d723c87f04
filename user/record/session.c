#include "record/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/version.h"
#include "code/side_preload.h"

#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)
#define QUIET_WAIT_NS NS_PER_SECOND
#define FINISH_TIMEOUT_NS (5 * NS_PER_SECOND)

struct session {
	const struct session_options *options;
	struct session_result *result;
	struct signal_watch signals;
	struct invoker invoker;
	struct target target;
	struct store *store;
	struct probe *probe;
	struct recorder *recorder;
	struct utsname system;
	struct recording recording;
	uint64_t started_at;
	bool finished;
	bool completed;
	/* Of the completion; its code is 0 after a success. */
	struct error output_failure;
};

/* What the recording waits for, in the order of the poll array. Target processes follow. */
enum {
	WATCH_SIGNALS,
	WATCH_WRITE_FAILURE,
	WATCH_EXEC,
	WATCH_INPUT,
	WATCH_FIRST_PROCESS,
};

static bool is_launch(const struct session *session)
{
	return session->options->target->kind == TARGET_COMMAND;
}

static int open_output(struct session *session, struct error *err)
{
	const struct session_options *options = session->options;
	struct store_options store = {
		.request = options->store,
		.catalog = options->catalog,
		.invoker = &session->invoker,
		.warner = options->warner,
		.announcer = options->announcer,
	};
	struct recorder_options recorder = {
		.catalog = options->catalog,
		.sinks = options->sinks,
		.no_lines = options->no_lines,
		.warner = options->warner,
	};

	if (options->store->flight_ns) {
		signal_watch_add(&session->signals, SIGUSR2);
		session->store = flight_store_open(&store, err);
	} else if (options->store->rotate_ns) {
		session->store = rotating_store_open(&store, err);
	} else {
		session->store = file_store_open(&store, err);
	}
	if (!session->store)
		return -err->code;
	recorder.store = session->store;
	session->recorder = recorder_new(&recorder, err);
	return session->recorder ? 0 : -err->code;
}

static int open_target(struct session *session, struct error *err)
{
	const struct target_request *request = session->options->target;
	struct launch_options launch =
		target_launch_options(request, &session->signals, &session->invoker);

	launch.stdout_to_stderr = session->store->uses_standard_output;
	launch.listen_for_library = true;
	if (request->command.through_shell && request->no_children)
		warnf(recorder_warner(session->recorder),
		      "the command needs a shell, "
		      "and --no-children leaves out whatever that shell starts");
	return target_open(&session->target, request, &launch, recorder_warner(session->recorder),
			   err);
}

static int open_probe(struct session *session, struct error *err)
{
	struct probe_options options = {
		.target = &session->target,
		.rate_hz = session->options->rate_hz,
		.scheduler_events = session->options->scheduler_events,
		.memory = session->options->memory,
	};

	session->probe = probe_open(&options, recorder_warner(session->recorder), err);
	return session->probe ? 0 : -err->code;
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

static int start_recorder(struct session *session, struct error *err)
{
	preload_side_walkers(probe_side_walkers(session->probe), &session->target);
	describe_recording(session);
	if (recorder_start(session->recorder, session->probe, &session->target, &session->recording,
			   err))
		return -err->code;
	return recorder_check_writes(session->recorder, err);
}

static void ask_for_dump(struct session *session, const char *cause)
{
	if (session->store->dump)
		session->store->dump(session->store, probe_now(session->probe), cause);
}

/* Deals with requests for a dump, and returns whether there was another signal. */
static bool take_signal(struct session *session, struct received_signal *received)
{
	while (signal_watch_take(&session->signals, received)) {
		if (received->number != SIGUSR2)
			return true;
		ask_for_dump(session, "got SIGUSR2");
	}
	return false;
}

static int check_not_interrupted(struct session *session, struct error *err)
{
	struct received_signal received;

	if (!take_signal(session, &received))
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

/* The probe's and the recorder's threads inherit the mask, so that a host's handlers for the
 * terminal's signals run on the host's own thread. */
static int start_probe(struct session *session, struct error *err)
{
	sigset_t terminal_signals;
	sigset_t mask;
	bool failed;

	sigemptyset(&terminal_signals);
	sigaddset(&terminal_signals, SIGTSTP);
	sigaddset(&terminal_signals, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &terminal_signals, &mask);
	failed = open_probe(session, err) || start_recorder(session, err) ||
		 check_not_interrupted(session, err) ||
		 (!is_launch(session) && target_check_alive(&session->target, err)) ||
		 probe_start(session->probe, err);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return failed ? -err->code : 0;
}

static int start(struct session *session, struct error *err)
{
	struct session_host *host = session->options->host;

	invoker_find(&session->invoker);
	if (signal_watch_open(&session->signals, err) || open_output(session, err) ||
	    open_target(session, err) || start_probe(session, err) ||
	    host->start(host, &session->recording, err))
		return -err->code;
	session->started_at = clock_now();
	return is_launch(session) ? release_command(session, err)
				  : session->store->publish(session->store, false, err);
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

/* Returns whether the user wants the recording to end. */
static bool attend_to_host(struct session *session)
{
	struct session_host *host = session->options->host;
	struct recorder_progress progress = recorder_progress(session->recorder);
	enum session_request wish;

	if (!host->attend || session->finished)
		return false;
	wish = host->attend(host, &progress, clock_now() - session->started_at);
	if (wish == REQUEST_DUMP)
		ask_for_dump(session, "saved on request");
	return wish == REQUEST_STOP;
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
	/* The command runs by now, and is not to be killed for this. */
	if (session->store->publish(session->store, true, err))
		warnf(session->options->warner, "%s", err->message);
	return 0;
}

/* Returns whether the recording should end. A command decides for itself what a signal means. */
static bool handle_signals(struct session *session)
{
	struct received_signal received;

	while (take_signal(session, &received)) {
		session->result->interrupted = true;
		if (!is_launch(session))
			return true;
		launch_forward(&session->target.launch, &received);
	}
	return false;
}

/* Returns whether every process has ended. A negative descriptor is left out of later polls. */
static bool handle_exits(struct session *session, struct pollfd *processes)
{
	size_t count = session->target.processes.count;
	AUTO_FREE char *cause = NULL;
	size_t alive = 0;

	for (size_t index = 0; index < count; index++) {
		if (processes[index].revents && !cause)
			cause = must_format("process %d ended",
					    session->target.processes.items[index].pid);
		if (processes[index].revents)
			processes[index].fd = -1;
		alive += processes[index].fd >= 0;
	}
	if (cause && alive && !session->options->store->on_request_only)
		ask_for_dump(session, cause);
	return count && !alive;
}

/* Returns why the recording ended, or a negative errno. */
static int watch(struct session *session, struct pollfd *watched, struct error *err)
{
	uint64_t duration_ns = session->options->duration_ns;
	uint64_t deadline = duration_ns ? session->started_at + duration_ns : UINT64_MAX;
	size_t process_count = session->target.processes.count;
	const struct session_host *host = session->options->host;

	while (clock_now() < deadline) {
		uint64_t wake_at = host->attend ? clock_now() + PROGRESS_INTERVAL_NS : UINT64_MAX;

		watched[WATCH_EXEC].fd = is_launch(session) ? session->target.launch.channel : -1;
		watched[WATCH_INPUT].fd = session->finished ? -1 : host->input_fd;
		/* If a resized terminal interrupts it, no descriptor is ready. */
		poll(watched, WATCH_FIRST_PROCESS + process_count,
		     clock_ms_until(MIN(wake_at, deadline)));
		if (watched[WATCH_EXEC].revents && handle_exec(session, err))
			return -err->code;
		if (handle_signals(session))
			return ENDING_SIGNAL;
		if (handle_exits(session, watched + WATCH_FIRST_PROCESS))
			return is_launch(session) ? ENDING_COMMAND : ENDING_TARGET_GONE;
		if (watched[WATCH_WRITE_FAILURE].revents) {
			if (!is_launch(session))
				return ENDING_UNFINISHED;
			finish(session, ENDING_UNFINISHED);
			warnf(session->options->warner,
			      "the recording has stopped (%s); the command runs on",
			      strerror(-recorder_check_writes(session->recorder, err)));
			watched[WATCH_WRITE_FAILURE].fd = -1;
		}
		if (attend_to_host(session))
			return ENDING_SIGNAL;
	}
	return ENDING_DURATION;
}

/* Call when the recorder's thread has ended. */
static void complete_output(struct session *session)
{
	struct store *store = session->store;
	struct error err;

	if (session->completed)
		return;
	session->completed = true;
	if (recorder_check_writes(session->recorder, &err)) {
		error_append(&err, "\n  the %s written before that can be read",
			     text_size(store->bytes).text);
		session->output_failure = err;
	} else if (store->complete && store->complete(store, &err)) {
		session->output_failure = err;
	} else {
		session->result->bytes_written = store->bytes;
		session->result->file_number = store->file_number;
	}
}

/* Returns whether the command has ended by the deadline. Signals still reach it. */
static bool wait_for_command(struct session *session, uint64_t deadline)
{
	struct launch *launch = &session->target.launch;
	struct pollfd watched[] = { { .fd = session->signals.fd, .events = POLLIN },
				    { .events = POLLIN } };

	while ((watched[1].fd = launch_survivor(launch)) >= 0 && clock_now() < deadline) {
		poll(watched, ARRAY_LENGTH(watched),
		     clock_ms_until(MIN(deadline, clock_now() + PROGRESS_INTERVAL_NS)));
		handle_signals(session);
		/* Complete the capture first, in case bpfprof is killed during the wait. */
		if (launch->channel < 0 && recorder_wait(session->recorder, 0))
			complete_output(session);
	}
	return watched[1].fd < 0;
}

static void tell_of_wait(struct session *session)
{
	const struct session_options *options = session->options;

	if (options->host->linger)
		options->host->linger(options->host);
	warnf(options->announcer,
	      "the recording has ended; waiting for the command to act on SIGTERM%s",
	      options->kill_after_ns ? "" : "\n  --kill-after TIME sets a limit to this wait");
}

/* The command may be saving its work, so SIGKILL is sent only with --kill-after. */
static void end_command(struct session *session)
{
	uint64_t kill_after_ns = session->options->kill_after_ns;
	struct launch *launch = &session->target.launch;
	uint64_t tell_at = clock_now() + QUIET_WAIT_NS;
	uint64_t kill_at = kill_after_ns ? clock_now() + kill_after_ns : UINT64_MAX;

	launch_signal(launch, SIGTERM);
	if (tell_at < kill_at && !wait_for_command(session, tell_at))
		tell_of_wait(session);
	if (!wait_for_command(session, kill_at)) {
		launch_signal(launch, SIGKILL);
		warnf(session->options->warner, "killed the command, which ran on %s after SIGTERM",
		      text_duration(kill_after_ns).text);
	}
	launch_reap(launch);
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
	if ((ending == ENDING_DURATION || ending == ENDING_SIGNAL) && is_launch(session))
		end_command(session);
	/* The command may have ended, or been stopped all along, before its exec was noticed. */
	return is_launch(session) && session->target.launch.channel >= 0 ? handle_exec(session, err)
									 : 0;
}

static void wait_for_recorder(struct session *session)
{
	struct received_signal earlier;

	if (!session->recorder || recorder_wait(session->recorder, FINISH_TIMEOUT_NS))
		return;
	while (signal_watch_take(&session->signals, &earlier))
		continue;
	signal_watch_undo(&session->signals);
	warnf(session->options->warner,
	      "still writing the capture; interrupt to leave it unfinished");
	while (!recorder_wait(session->recorder, FINISH_TIMEOUT_NS))
		continue;
}

int session_run(const struct session_options *options, struct session_result *result,
		struct error *err)
{
	struct session session = { .options = options, .result = result, .signals.fd = -1 };
	bool failed;

	*result = (struct session_result){ 0 };
	failed = start(&session, err) || record(&session, err);
	finish(&session, ENDING_UNFINISHED);
	options->host->end(options->host);
	wait_for_recorder(&session);
	if (!failed)
		complete_output(&session);
	if (!failed && session.output_failure.code) {
		*err = session.output_failure;
		result->exit_status = 0;
		failed = true;
	}

	recorder_free(session.recorder);
	probe_free(session.probe);
	target_close(&session.target);
	if (session.store)
		session.store->free(session.store);
	signal_watch_close(&session.signals);
	invoker_free(&session.invoker);
	return failed ? -err->code : 0;
}
