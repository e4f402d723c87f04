/* The public functions that control sessions, and what happens when the library is loaded and
 * unloaded. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "lib/host.h"
#include "lib/recorder_link.h"
#include "lib/settings.h"
#include "lib/threads.h"

/* Holds the controller's lock to the end of the scope, or returns if this thread has it already. */
#define LOCK_OR_RETURN(...)                                                  \
	struct hold hold __attribute__((cleanup(release))) = acquire_lock(); \
	if (!hold.is_held)                                                   \
	return __VA_ARGS__

#define FIRST_OPTIONS_BYTES (offsetof(struct bpfprof_options, flags) + sizeof(uint32_t))
#define FIRST_RESULT_BYTES (offsetof(struct bpfprof_result, path) + PATH_MAX)

/* Makes a token differ from the generation, and from the tokens of another copy of the library. */
#define TOKEN_MASK ((uint64_t)(uintptr_t)&process << 16)

struct hold {
	bool is_held;
	struct thread_slot *slot;
	int cancel_state;
	int saved_errno;
};

/* A forked child keeps these. */
static _Atomic size_t attachments;
static atomic_bool was_prepared_once;

static struct hold acquire_lock(void)
{
	struct hold hold = { .saved_errno = errno };

	hold.is_held = thread_mute(&hold.slot);
	if (!hold.is_held)
		return hold;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &hold.cancel_state);
	pthread_mutex_lock(&process.lock);
	return hold;
}

static void release(const struct hold *hold)
{
	if (!hold->is_held)
		return;
	pthread_mutex_unlock(&process.lock);
	pthread_setcancelstate(hold->cancel_state, NULL);
	thread_unmute(hold->slot);
	errno = hold->saved_errno;
}

/* Nothing is traced without MADV_WIPEONFORK, since a child would write to memory that it does not
 * inherit. */
static int wipe_state_on_fork(void)
{
	uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
	uintptr_t start = (uintptr_t)&process.tracers & page_mask;
	uintptr_t end = (uintptr_t)(&process + 1) & page_mask;

	return madvise((void *)start, end - start, MADV_WIPEONFORK) ? -errno : 0;
}

static int start(struct bpfprof_options options)
{
	int error = wipe_state_on_fork();

	return error ? error : session_start(options);
}

static void start_if_asked(void)
{
	const char *path = process.session.output.path;
	int error;

	if (process.generation || settings_trace_switch() != TRACE_ON)
		return;
	error = start((struct bpfprof_options){ 0 });
	if (error && *path)
		host_warn(
			"not tracing: cannot write %s: %s; set BPFPROF_TRACE_PATH to another path",
			path,
			error == -EEXIST ? "it holds something that is no trace"
					 : host_error_text(error));
	else if (error)
		host_warn("not tracing: %s; check the BPFPROF_TRACE variables and ulimit -v",
			  host_error_text(error));
}

static bool is_under_recorder(void)
{
	return settings_text(RECORDER_VARIABLE) && settings_trace_switch() != TRACE_OFF;
}

/* A forked child joins the recorder, but writes no trace unless it starts a session itself. */
static void prepare(void)
{
	if (process.is_prepared)
		return;
	/* The zones that a child inherits belong to none of its tracers. */
	tracer_epoch++;
	if (!wipe_state_on_fork() && is_under_recorder())
		recorder_link_open();
	if (!was_prepared_once)
		start_if_asked();
	threads_listen(process_has_tracer());
	was_prepared_once = true;
	process.is_prepared = true;
}

void process_prepare(void)
{
	if (process.is_prepared)
		return;
	pthread_mutex_lock(&process.lock);
	prepare();
	pthread_mutex_unlock(&process.lock);
}

/* LD_PRELOAD also reaches the shells and wrappers around a program, which must not open its trace
 * file, so then tracing starts at the first event. */
__attribute__((constructor(101))) static void on_load(void)
{
	const char *preloaded = settings_text("LD_PRELOAD");

	LOCK_OR_RETURN();
	if (process.is_prepared || !preloaded || !strstr(preloaded, "bpfprof"))
		prepare();
	else if (!wipe_state_on_fork())
		threads_listen(is_under_recorder() || settings_trace_switch() == TRACE_ON);
}

/* At an exit other threads may still be running, and hooks may fire later. They find no tracer. */
__attribute__((destructor(101))) static void on_unload(void)
{
	LOCK_OR_RETURN();
	process.is_prepared = true;
	session_end_timer();
	if (process.generation)
		session_stop_and_report();
	recorder_link_close();
	threads_listen(false);
}

/* `options` comes from a program built with any release's header. */
static int read_options(const struct bpfprof_options *options, struct bpfprof_options *known)
{
	size_t size = options->size ? options->size : FIRST_OPTIONS_BYTES;

	if (size < FIRST_OPTIONS_BYTES)
		return -EINVAL;
	for (size_t offset = sizeof(*known); offset < size; offset++) {
		if (((const char *)options)[offset])
			return -E2BIG;
	}
	memcpy(known, options, MIN(size, sizeof(*known)));
	return known->flags & ~BPFPROF_PREFAULT ? -EINVAL : 0;
}

int bpfprof_start_with(const struct bpfprof_options *options, bpfprof_token *token)
{
	struct bpfprof_options known = { 0 };
	int error = options ? read_options(options, &known) : 0;

	if (token)
		*token = 0;
	if (error)
		return error;
	LOCK_OR_RETURN(-EDEADLK);
	prepare();
	if (process.generation)
		return token ? -EBUSY : 0;
	error = start(known);
	if (token && !error)
		*token = process.generation ^ TOKEN_MASK;
	return error;
}

int bpfprof_start_exclusive(const char *categories, const char *path, size_t ring_kb,
			    bpfprof_token *token)
{
	struct bpfprof_options options = { .categories = categories,
					   .path = path,
					   .ring_kb = ring_kb };
	bpfprof_token unused;

	return bpfprof_start_with(&options, token ? token : &unused);
}

int bpfprof_start(const char *categories, const char *path, size_t ring_kb)
{
	struct bpfprof_options options = { .categories = categories,
					   .path = path,
					   .ring_kb = ring_kb };

	return bpfprof_start_with(&options, NULL);
}

/* `token` is NULL for any session. */
static int stop(const bpfprof_token *token, struct bpfprof_result *result)
{
	size_t size = result && result->size ? result->size : FIRST_RESULT_BYTES;
	size_t skipped = sizeof(result->size);
	int error;

	if (size < FIRST_RESULT_BYTES)
		return -EINVAL;
	size = MIN(size, sizeof(*result));
	if (result)
		memset((char *)result + skipped, 0, size - skipped);
	LOCK_OR_RETURN(-EDEADLK);
	prepare();
	if (!process.generation)
		return -ESRCH;
	if (token && *token != (process.generation ^ TOKEN_MASK))
		return -EPERM;
	session_end_timer();
	process.session.was_collected = !process.session.output.is_numbered;
	if (!result)
		return session_stop_and_report();
	error = session_stop();
	memcpy((char *)result + skipped, (char *)&process.session.result + skipped, size - skipped);
	return error;
}

int bpfprof_stop(struct bpfprof_result *result)
{
	return stop(NULL, result);
}

int bpfprof_stop_owned(bpfprof_token token, struct bpfprof_result *result)
{
	return stop(&token, result);
}

int bpfprof_clear(void)
{
	LOCK_OR_RETURN(-EDEADLK);
	prepare();
	return process.generation ? session_clear() : -ESRCH;
}

uint64_t bpfprof_session_generation(void)
{
	if (!process.is_prepared && !was_prepared_once) {
		LOCK_OR_RETURN(0);
		prepare();
	}
	return process.generation;
}

bool bpfprof_active(void)
{
	return bpfprof_session_generation();
}

enum bpfprof_ownership bpfprof_ownership_status(bpfprof_token token)
{
	uint64_t generation = bpfprof_session_generation();

	if (!generation)
		return BPFPROF_INACTIVE;
	return token == (generation ^ TOKEN_MASK) ? BPFPROF_ACTIVE_MINE : BPFPROF_ACTIVE_NOT_MINE;
}

int bpfprof_attach(void)
{
	static bool was_attached_before;

	LOCK_OR_RETURN(-EDEADLK);
	prepare();
	if (!attachments++ && was_attached_before)
		start_if_asked();
	was_attached_before = true;
	return 0;
}

int bpfprof_detach(void)
{
	LOCK_OR_RETURN(-EDEADLK);
	prepare();
	if (!attachments)
		return -EINVAL;
	if (--attachments)
		return 0;
	session_end_timer();
	/* The next to attach is another user, or the same plug-in loaded again. */
	process.session.was_collected = false;
	return process.generation ? session_stop_and_report() : 0;
}

size_t bpfprof_attachment_count(void)
{
	return attachments;
}
