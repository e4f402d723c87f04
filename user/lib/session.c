#include "lib/session.h"

#include <signal.h>
#include <string.h>

#include "binary/demangle.h"
#include "lib/flush.h"
#include "lib/host.h"
#include "lib/settings.h"
#include "lib/threads.h"

#define LOCK_RETRY_NS NS_PER_MS

/* Our threads block the host's signals. */
static int start_thread(pthread_t *thread, void *(*run)(void *), void *context)
{
	pthread_attr_t attributes;
	sigset_t all;
	sigset_t original;
	int code;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, DEMANGLE_STACK_BYTES);
	pthread_sigmask(SIG_SETMASK, &all, &original);
	code = pthread_create(thread, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &original, NULL);
	pthread_attr_destroy(&attributes);
	return -code;
}

static void become_library_thread(const char *name)
{
	struct thread_slot *none;

	thread_mute(&none);
	pthread_setname_np(pthread_self(), name);
}

static bool is_cancelled_before(uint64_t deadline)
{
	const struct timespec until = clock_to_timespec(deadline);

	return !TEMP_FAILURE_RETRY(
		sem_clockwait(&process.session.timer_cancelled, CLOCK_MONOTONIC, &until));
}

/* Whoever cancels the timer holds the lock while joining it, so it must not wait for that. */
static void *run_timer(void *context)
{
	const struct session *session = context;

	become_library_thread("bpfprof-timer");
	if (is_cancelled_before(session->timer_deadline))
		return NULL;
	while (pthread_mutex_trylock(&process.lock)) {
		if (is_cancelled_before(clock_now() + LOCK_RETRY_NS))
			return NULL;
	}
	if (process.generation == session->timer_generation)
		session_stop_and_report();
	pthread_mutex_unlock(&process.lock);
	return NULL;
}

static void start_timer(struct session *session, uint64_t after_ns)
{
	int error;

	session->timer_deadline = clock_now() + after_ns;
	session->timer_generation = process.generation;
	sem_init(&session->timer_cancelled, 0, 0);
	error = start_thread(&session->timer, run_timer, session);
	session->has_timer = !error;
	if (error)
		host_warn("ignoring BPFPROF_TRACE_SECONDS: cannot start a thread: %s",
			  host_error_text(error));
}

void session_end_timer(void)
{
	struct session *session = &process.session;

	if (!session->has_timer)
		return;
	sem_post(&session->timer_cancelled);
	pthread_join(session->timer, NULL);
	sem_destroy(&session->timer_cancelled);
	session->has_timer = false;
}

int session_start(struct bpfprof_options options)
{
	static uint64_t last_generation;
	struct session *session = &process.session;
	uint64_t flush_after_ns = settings_flush_after_ns();
	bool replaces_own = session->was_collected && options.path && *options.path;
	struct tracer *tracer;
	int error;

	session_end_timer();
	settings_add_defaults(&options);
	session->output.path[0] = '\0';
	error = tracer_new(&options, -1, &tracer);
	if (error)
		return error;
	error = output_open(&session->output, options.path, replaces_own);
	if (error) {
		tracer_free(tracer);
		return error;
	}
	session->was_collected = false;
	session->options = options;
	session->options.categories = session->options.path = NULL;
	threads_replace_tracer(DESTINATION_SESSION, tracer);
	process.generation = ++last_generation;
	if (flush_after_ns)
		start_timer(session, flush_after_ns);
	return 0;
}

int session_clear(void)
{
	struct tracer *old = process.tracers[DESTINATION_SESSION];
	struct bpfprof_options options = process.session.options;
	struct tracer *fresh;
	int error;

	options.categories = old->categories;
	error = tracer_new(&options, -1, &fresh);
	if (!error && threads_replace_tracer(DESTINATION_SESSION, fresh))
		tracer_free(old);
	return error;
}

static void *run_flush(void *context)
{
	struct flush_request *request = context;

	become_library_thread("bpfprof-flush");
	flush_trace(request);
	return NULL;
}

/* On a thread of its own, since the caller's stack may be small. */
static int write_trace(struct flush_request *request)
{
	pthread_t thread;

	request->may_demangle = true;
	if (!start_thread(&thread, run_flush, request)) {
		pthread_join(thread, NULL);
		return request->error;
	}
	host_warn("cannot start a thread, so C++ names stay mangled; check ulimit -u");
	request->may_demangle = false;
	flush_trace(request);
	return request->error;
}

int session_stop(void)
{
	struct session *session = &process.session;
	struct tracer *tracer = process.tracers[DESTINATION_SESSION];
	bool may_unmap = threads_replace_tracer(DESTINATION_SESSION, NULL);
	struct flush_request request = { .tracer = tracer,
					 .output = &session->output,
					 .result = &session->result,
					 .end_ns = clock_now() };
	uint64_t unbalanced = tracer->ring.header->unbalanced;
	int error = output_begin(&session->output);
	int close_error;

	memset(&session->result, 0, sizeof(session->result));
	memcpy(session->result.path, session->output.path, strlen(session->output.path));
	if (!error)
		error = write_trace(&request);
	close_error = output_close(&session->output);
	if (may_unmap)
		tracer_free(tracer);
	process.generation = 0;
	if (unbalanced)
		host_warn("ignored %ju of the calls to bpfprof_zone_end(): "
			  "end a zone once, on the thread that began it",
			  (uintmax_t)unbalanced);
	return error ? error : close_error;
}

int session_stop_and_report(void)
{
	const struct bpfprof_result *result = &process.session.result;
	int error = session_stop();

	if (error)
		host_warn("cannot write %s: %s; set BPFPROF_TRACE_PATH to another path",
			  result->path, host_error_text(error));
	else if (result->dropped)
		host_warn("wrote %s without %ju dropped events; raise BPFPROF_TRACE_RING_KB, "
			  "or set BPFPROF_TRACE_MIN_DURATION",
			  result->path, (uintmax_t)result->dropped);
	else if (result->overflowed)
		host_warn("wrote %s without %ju calls nested deeper than %d", result->path,
			  (uintmax_t)result->overflowed, RING_MAX_LEVEL);
	else if (process.session.output.is_temporary)
		host_warn("wrote %s", result->path);
	return error;
}
