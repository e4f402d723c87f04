#include "script/session.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "lang/compile.h"
#include "probe/boost.h"
#include "probe/diagnosis.h"
#include "script/builtins/builtins.h"
#include "script/library/library.h"
#include "script/output.h"
#include "script/points/user_dwarf.h"
#include "script/programs.h"
#include "script/schedule.h"
#include "script/uprobes/uprobes.h"
#include "script/watchdog.h"

struct session {
	struct script script;
	struct signal_watch signals;
	struct invoker invoker;
	VECTOR(struct script_source) library;
	struct script_output output;
	struct programs programs;
	struct schedule schedule;
	struct watchdog watchdog;
	/* The processes whose user stacks are taken, when they are not the script's own target. */
	struct target_request stack_request;
	struct target stack_target;
	uint64_t step_began;
	bool command_released;
	bool command_failed;
};

enum {
	WATCH_SIGNALS,
	WATCH_RUNTIME,
	WATCH_EXEC,
	WATCH_COMMAND,
	WATCH_COUNT,
};

static void note_step(struct session *session, const char *step)
{
	const struct script_options *options = session->script.options;

	if (options->verbose)
		warnf(&options->progress, "%s in %s", step,
		      text_duration(clock_now() - session->step_began).text);
	session->step_began = clock_now();
}

static struct launch *launch_of(struct session *session)
{
	struct target *target = &session->script.target;

	return target->request && target_is_launched(target) ? &target->launch : NULL;
}

static int open_target(struct session *session, struct error *err)
{
	const struct script_options *options = session->script.options;
	const struct target_request *request = options->target;
	struct launch_options launch =
		target_launch_options(request, &session->signals, &session->invoker);

	if (request->kind == TARGET_NONE)
		return 0;
	if (request->command.through_shell && request->no_children)
		warnf(&options->warnings,
		      "--no-children leaves out all but the shell that this command needs");
	return target_open(&session->script.target, request, &launch, &options->warnings, err);
}

static struct compile_request prepare_compiler(struct session *session)
{
	struct script *script = &session->script;
	const struct script_options *options = script->options;

	vector_extend_to(&session->library, LIBRARY_FILE_COUNT);
	script_library(session->library.items);
	vector_for_each(file, &options->included)
		vector_push(&session->library, *file);
	script->points = points_new(&script->target, &options->warnings);
	script->points->reads_dwarf = true;
	script->points->environment.primitive = builtin_primitive;
	return (struct compile_request){
		.script = &options->text,
		.library = session->library.items,
		.library_count = session->library.count,
		.skips_bad_variables = options->skips_bad_variables,
		.environment = &script->points->environment,
		.arguments = options->arguments.items,
		.argument_count = options->arguments.count,
		.presets = options->presets.items,
		.preset_count = options->presets.count,
		.warner = options->warnings,
	};
}

static int list_points(struct session *session, const struct compile_request *request,
		       struct error *err)
{
	AUTO_BUFFER struct buffer lines = { 0 };
	if (compile_list_points(request, session->script.options->mode == SCRIPT_LIST_VARIABLES,
				&lines, err))
		return -err->code;
	if (!lines.count)
		return error_set(err, ENOENT, "no probe point matches");
	if (script_output_open(&session->output, "-", session->signals.fd, err))
		return -err->code;
	if (fputs(buffer_text(&lines), session->output.stream) >= 0 &&
	    !fflush(session->output.stream))
		return 0;
	return errno == EPIPE ? 0 : output_file_explain(&session->output.file, errno, err);
}

static bool has_events(const struct script *script)
{
	vector_for_each(handler, &script->program->handlers) {
		if (handler_is_event(*handler))
			return true;
	}
	return false;
}

static int create_runtime(struct session *session, struct error *err)
{
	struct script *script = &session->script;
	const struct script_options *options = script->options;
	struct runtime_options runtime = script_runtime_options(script);

	if ((has_events(script) && check_bpf_prerequisites(err)) ||
	    script_output_open(&session->output,
			       options->mode == SCRIPT_RUN ? options->output_path : "-",
			       session->signals.fd, err))
		return -err->code;
	raise_soft_limits();
	runtime.output = session->output.stream;
	script->backtraces = backtraces_new(&options->warnings);
	script->runtime = runtime_create(&runtime, err);
	return script->runtime ? 0 : -err->code;
}

/* User stacks are taken in the processes that the script selects; in all, if it selects none. */
static int follow_stacks(struct session *session, struct error *err)
{
	struct script *script = &session->script;
	struct target_request *request = &session->stack_request;
	uint32_t selectors = script_selectors(script);
	bool is_anywhere = !selectors || selectors & SELECT_TARGET;

	script_named_pids(script, selectors, &request->pids);
	if (script_has_target(script) && !request->pids.count)
		return backtraces_follow(script->backtraces, &script->target, err);
	request->kind = TARGET_PROCESSES;
	request->no_children = !is_anywhere;
	if (is_anywhere && (!script_has_target(script) || launch_of(session)))
		request->kind = TARGET_MACHINE;
	else if (is_anywhere)
		vector_for_each(process, &script->target.processes)
			vector_push(&request->pids, process->pid);
	if (target_attach(&session->stack_target, request, &script->options->warnings, err))
		return -err->code;
	return backtraces_follow(script->backtraces, &session->stack_target, err);
}

static size_t count_array_elements(const struct script *script)
{
	size_t count = 0;

	vector_for_each(global, &script->program->globals) {
		if ((*global)->key_count)
			count += (*global)->capacity ? (*global)->capacity
						     : script->options->limits.max_map_entries;
	}
	return count;
}

static int load(struct session *session, struct error *err)
{
	struct script *script = &session->script;

	if (create_runtime(session, err) || uprobes_plan(script, err))
		return -err->code;
	if (script->options->mode == SCRIPT_RUN && script_takes_user_stacks(script) &&
	    follow_stacks(session, err))
		return -err->code;
	if (script_follows_tasks(script) && routine_object_load(script, err))
		return -err->code;
	backtraces_expect(script->backtraces, routine_object_map(&script->object, "sent_stacks"),
			  count_array_elements(script));
	if (programs_load(&session->programs, err))
		return -err->code;
	/* They are most of our memory. */
	kernel_types_close(&script->points->types);
	note_step(session, "generated and verified");
	return 0;
}

/* So that a script's begin handlers, and the command's very first events, find it in the set. */
static void add_target_pids(const struct script *script)
{
	BOOST_IN_SCOPE;
	int map = routine_object_map(&script->object, "target_pids");
	bool present = true;

	vector_for_each(process, &script->target.processes)
		bpf_map_update_elem(map, &process->pid, &present, BPF_ANY);
}

static bool is_interrupted(const struct session *session)
{
	struct pollfd pending = { .fd = session->signals.fd, .events = POLLIN };

	return poll(&pending, 1, 0) > 0;
}

static bool is_over(const struct session *session)
{
	struct runtime_status status = runtime_status(session->script.runtime);

	return status.is_over || status.output_error;
}

/* Call before events start, or the script would see this thread's creation. */
static int start_watchdog(struct session *session, struct error *err)
{
	session->watchdog = (struct watchdog){
		.programs = &session->programs,
		.signal_fd = session->signals.fd,
		.command_pidfd = launch_of(session) ? launch_of(session)->pidfd : -1,
	};
	return has_events(&session->script) ? watchdog_start(&session->watchdog, err) : 0;
}

/* -T and the timers count from here. */
static void start_clock(struct session *session)
{
	uint64_t duration_ns = session->script.options->duration_ns;
	uint64_t now = clock_now();

	schedule_start_timers(&session->schedule, now);
	watchdog_arm(&session->watchdog, duration_ns ? now + duration_ns : UINT64_MAX);
}

static int begin(struct session *session, struct error *err)
{
	struct script *script = &session->script;
	int result = 0;

	if (programs_attach(&session->programs, err) || start_watchdog(session, err) ||
	    output_file_commit(&session->output.file, false, err))
		return -err->code;
	note_step(session, "attached");
	add_target_pids(script);
	schedule_init(&session->schedule, script->program, script->runtime);
	/* So the probes are live by the time a begin handler's output appears. */
	runtime_hold_output(script->runtime);
	schedule_run_phase(&session->schedule, WHEN_BEGIN);
	if (!is_over(session)) {
		runtime_start_events(script->runtime);
		result = programs_follow_tasks(&session->programs, err);
	}
	if (!result)
		start_clock(session);
	runtime_release_output(script->runtime);
	if (result)
		return result;
	result = runtime_status(script->runtime).output_error;
	if (result && result != EPIPE)
		return output_file_explain(&session->output.file, result, err);
	/* A script that has already called exit() still starts its command. */
	if (launch_of(session) && !runtime_status(script->runtime).has_failed &&
	    !is_interrupted(session))
		session->command_released = launch_release(launch_of(session));
	return 0;
}

static void check_exec(struct session *session)
{
	struct launch *launch = launch_of(session);
	struct error err;

	if (launch->channel < 0 || !launch_read_outcome(launch, &err))
		return;
	warnf(&session->script.options->script_errors, "%s", err.message);
	session->command_failed = true;
}

static void reap_command(struct session *session)
{
	const struct warner *warner = &session->script.options->warnings;
	struct launch *launch = launch_of(session);

	check_exec(session);
	launch_reap(launch);
	if (session->command_failed || !launch->wait_status)
		return;
	session->command_failed = true;
	runtime_drain(session->script.runtime);
	if (WIFSIGNALED(launch->wait_status))
		warnf(warner, "the command got %s",
		      text_signal(WTERMSIG(launch->wait_status)).text);
	else
		warnf(warner, "the command exited with status %d", launch_exit_status(launch));
}

static void wait_for_end(struct session *session)
{
	struct runtime *runtime = session->script.runtime;
	struct launch *launch = launch_of(session);
	uint64_t deadline = session->watchdog.deadline;
	uint64_t now = clock_now();
	struct pollfd watched[WATCH_COUNT] = {
		[WATCH_SIGNALS] = { session->signals.fd, POLLIN, 0 },
		[WATCH_RUNTIME] = { runtime_descriptor(runtime), POLLIN, 0 },
		[WATCH_EXEC] = { launch ? launch->channel : -1, POLLIN, 0 },
		[WATCH_COMMAND] = { launch ? launch->pidfd : -1, POLLIN, 0 },
	};

	while (!watched[WATCH_SIGNALS].revents && !watched[WATCH_COMMAND].revents) {
		uint64_t wake_at = schedule_run_timers(&session->schedule, MIN(now, deadline));
		struct timespec wait;

		runtime_drain(runtime);
		if (is_over(session) || now >= deadline)
			return;
		if (watched[WATCH_RUNTIME].fd >= 0)
			wake_at = MIN(wake_at, now + RUNTIME_DRAIN_INTERVAL_MS * NS_PER_MS);
		wake_at = MIN(wake_at, deadline);
		now = clock_now();
		wait = clock_to_timespec(wake_at > now ? wake_at - now : 0);
		ppoll(watched, WATCH_COUNT, &wait, NULL);
		now = clock_now();
		if (watched[WATCH_EXEC].revents) {
			check_exec(session);
			watched[WATCH_EXEC].fd = -1;
		}
	}
}

/* A signal is passed on to the command. Otherwise one that is still running is left to run. */
static void let_command_go(struct session *session)
{
	struct launch *launch = launch_of(session);
	struct received_signal received;

	if (!launch || (!session->command_released && pidfd_is_alive(launch->pidfd)))
		return;
	if (is_interrupted(session) && signal_watch_take(&session->signals, &received)) {
		launch_forward(launch, &received);
	} else {
		check_exec(session);
		if (!pidfd_is_alive(launch->pidfd))
			reap_command(session);
	}
	launch->pid = 0;
}

static int end(struct session *session, struct error *err)
{
	struct runtime *runtime = session->script.runtime;
	struct runtime_status status;

	watchdog_trigger(&session->watchdog);
	runtime_stop_events(runtime);
	note_step(session, "ran");
	let_command_go(session);
	schedule_run_phase(&session->schedule, WHEN_END);
	if (runtime_status(runtime).has_failed)
		schedule_run_phase(&session->schedule, WHEN_ERROR);
	runtime_drain(runtime);
	runtime_report_losses(runtime);
	watchdog_join(&session->watchdog);
	programs_report_misses(&session->programs);
	status = runtime_status(runtime);
	if (status.output_error == EINTR)
		return error_set(err, EINTR,
				 "the output's reader had stalled, so the end of it is lost");
	if (status.output_error && status.output_error != EPIPE)
		return output_file_explain(&session->output.file, status.output_error, err);
	return status.has_failed || session->command_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(struct session *session, struct error *err)
{
	struct script *script = &session->script;
	enum script_mode mode = script->options->mode;
	struct compile_request request;

	invoker_find(&session->invoker);
	if (signal_watch_open(&session->signals, err) || open_target(session, err))
		return -err->code;
	request = prepare_compiler(session);
	if (mode == SCRIPT_PARSE)
		return compile_syntax_only(&request, err);
	if (mode >= SCRIPT_LIST)
		return list_points(session, &request, err);
	script->program = compile_script(&request, err);
	if (!script->program)
		return -err->code;
	user_dwarf_close(script->points);
	note_step(session, "compiled");
	if (load(session, err))
		return -err->code;
	if (mode == SCRIPT_CHECK)
		return 0;
	if (begin(session, err))
		return -err->code;
	wait_for_end(session);
	return end(session, err);
}

int script_session_run(const struct script_options *options, struct error *err)
{
	struct session session = { .script.options = options,
				   .signals.fd = -1,
				   .programs.script = &session.script,
				   .step_began = clock_now() };
	struct script *script = &session.script;
	int result = run(&session, err);

	watchdog_join(&session.watchdog);
	programs_close(&session.programs);
	uprobes_free(script->uprobes);
	schedule_free(&session.schedule);
	runtime_destroy(script->runtime);
	script_output_close(&session.output);
	backtraces_free(script->backtraces);
	routine_object_close(&script->object);
	routines_free(&script->helpers);
	ir_program_free(script->program);
	points_free(script->points);
	vector_free(&session.library);
	target_close(&session.stack_target);
	target_request_free(&session.stack_request);
	target_close(&script->target);
	signal_watch_close(&session.signals);
	invoker_free(&session.invoker);
	return result;
}
