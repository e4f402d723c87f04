/* libbpfprof: tracing from inside a program, for C and C++. Link with -lbpfprof.
 *
 * A session writes a Perfetto or Chrome trace and needs no privilege. Under `bpfprof -c`, events
 * also join the capture, with or without a session. Define BPFPROF_DISABLE to compile all of it
 * out: every call still builds, does nothing, and needs no library.
 *
 * Any thread may call any function. One that returns int gives 0 or a negative errno value.
 * Strings are copied, so they need only last for the call. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/cdefs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These two are opaque, and 0 is none. */
typedef uint64_t bpfprof_token;
typedef uint64_t bpfprof_zone;

enum bpfprof_flags {
	/* Touch the whole ring at the start, so that filling it takes no page faults. */
	BPFPROF_PREFAULT = 1
};

/* Later releases may add members to the two structs below. Zero the whole, then set `size` to its
 * sizeof; a size of 0 stands for the members of the first release. */

/* A member left at zero takes its default from the environment variable named, if that is set. */
struct bpfprof_options {
	size_t size;
	/* Separated by commas; traced calls are in "function". BPFPROF_TRACE_CATEGORIES, or all. */
	const char *categories;
	/* Chrome's format if it ends in .json. BPFPROF_TRACE_PATH, or a temporary file. The name
	 * may get a number, to avoid overwriting another trace: the result has the one that was
	 * used. */
	const char *path;
	/* When it is full, the oldest events are overwritten. BPFPROF_TRACE_RING_KB, or 80 MB. */
	size_t ring_kb;
	/* Leave out calls that are shorter. BPFPROF_TRACE_MIN_DURATION, or keep all. */
	uint64_t min_duration_ns;
	/* Leave out calls that are nested deeper. BPFPROF_TRACE_DEPTH, or keep all. */
	uint32_t max_depth;
	/* Of enum bpfprof_flags. */
	uint32_t flags;
};

struct bpfprof_result {
	size_t size;
	/* The size of the file, and the events in it. A zone or a call is two events. */
	uint64_t bytes;
	uint64_t events;
	/* Events that were overwritten, or could not be recorded. */
	uint64_t dropped;
	/* Calls and zones left out because 512 were open on their thread. */
	uint64_t overflowed;
	/* Absolute. Empty if there was no session. */
	char path[4096];
};

enum bpfprof_ownership {
	BPFPROF_INACTIVE = 0,
	BPFPROF_ACTIVE_MINE = 1,
	BPFPROF_ACTIVE_NOT_MINE = 2
};

#ifndef BPFPROF_DISABLE
#pragma GCC visibility push(default)

/* Sessions. A process has at most one, and a forked child starts with none. What starts, stops or
 * clears one may block, so it belongs neither on a real-time thread nor in a signal handler. */

/* NULL or 0 gives a default; see struct bpfprof_options. If a session exists already, this changes
 * nothing and succeeds. */
int bpfprof_start(const char *categories, const char *path, size_t ring_kb);

/* Succeeds only if this call started the session; gives -EBUSY and a token of 0 if one exists. */
int bpfprof_start_exclusive(const char *categories, const char *path, size_t ring_kb,
			    bpfprof_token *token);

/* As bpfprof_start() if `token` is NULL, otherwise as bpfprof_start_exclusive(). Gives -E2BIG if a
 * member that this release does not know is set. */
int bpfprof_start_with(const struct bpfprof_options *options, bpfprof_token *token);

/* Ends the session and writes its trace. Gives -ESRCH if there is none. After any other error the
 * session has ended too, and the result tells how much was written. `result` may be NULL. */
int bpfprof_stop(struct bpfprof_result *result);

/* The same for the token's own session. Gives -EPERM, and stops nothing, if another is active. */
int bpfprof_stop_owned(bpfprof_token token, struct bpfprof_result *result);

/* Drops what the session holds, open zones included. Gives -ESRCH if there is none. */
int bpfprof_clear(void);

/* These three never block. Each answers for a single instant. */
bool bpfprof_active(void);
enum bpfprof_ownership bpfprof_ownership_status(bpfprof_token token);
/* 0 if there is no session, and a new number for each one started. */
uint64_t bpfprof_session_generation(void);

/* Attachments count the library's users, such as the instances of a plug-in. The last detach
 * cancels and joins the timer of BPFPROF_TRACE_SECONDS, then stops any session and writes its
 * trace. Once it returns, no thread or thread-local destructor of the library can run, so the code
 * may be unloaded. A detach without an attach gives -EINVAL.
 *
 * Both may block, and do not belong on a real-time thread. */
int bpfprof_attach(void);
int bpfprof_detach(void);
size_t bpfprof_attachment_count(void);

/* Events. After a thread's first, they take no lock, allocate nothing, make no system call and
 * leave errno alone. A NULL category is "default". Strings are cut at 1,023 bytes. */

/* Gives 0 if the zone is not recorded. */
bpfprof_zone bpfprof_zone_begin(const char *category, const char *name);

/* Call on the thread that began it. Zones still open inside it end too. Gives -EINVAL if it has
 * ended already; a zone of 0, or from before the session, is ignored. */
int bpfprof_zone_end(bpfprof_zone zone);

void bpfprof_instant(const char *category, const char *name);
void bpfprof_counter(const char *category, const char *name, double value);

/* An arrow from the begin to the end that has the same id, on any thread of the process. */
void bpfprof_flow_begin(const char *category, const char *name, uint64_t id);
void bpfprof_flow_end(const char *category, const char *name, uint64_t id);

/* The boundary between two frames, in the category "frame". `name` may be NULL. */
void bpfprof_frame_mark(const char *name);

/* Names the calling thread in this and later traces, in up to 63 bytes. The kernel is not told. */
void bpfprof_name_thread(const char *name);

/* Read it through bpfprof_recording(). */
extern int bpfprof_listeners;

#pragma GCC visibility pop

/* False if events go nowhere, so that the work of preparing one can be saved. */
__attribute__((always_inline, no_instrument_function)) static inline bool bpfprof_recording(void)
{
	return __builtin_expect(__atomic_load_n(&bpfprof_listeners, __ATOMIC_RELAXED), 0) != 0;
}

#else /* BPFPROF_DISABLE */

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define bpfprof_stub __attribute__((always_inline, no_instrument_function, unused)) static inline
/* clang-format off */
bpfprof_stub int bpfprof_start(const char *categories, const char *path, size_t ring_kb)
	{ return -ENOTSUP; }
bpfprof_stub int bpfprof_start_with(const struct bpfprof_options *options, bpfprof_token *token)
	{ if (token) { *token = 0; } return -ENOTSUP; }
bpfprof_stub int bpfprof_start_exclusive(const char *categories, const char *path, size_t ring_kb,
					 bpfprof_token *token)
	{ if (token) { *token = 0; } return -ENOTSUP; }
bpfprof_stub int bpfprof_stop(struct bpfprof_result *result) { return -ESRCH; }
bpfprof_stub int bpfprof_stop_owned(bpfprof_token token, struct bpfprof_result *result)
	{ return -ESRCH; }
bpfprof_stub int bpfprof_clear(void) { return -ESRCH; }
bpfprof_stub bool bpfprof_active(void) { return false; }
bpfprof_stub enum bpfprof_ownership bpfprof_ownership_status(bpfprof_token token)
	{ return BPFPROF_INACTIVE; }
bpfprof_stub uint64_t bpfprof_session_generation(void) { return 0; }
bpfprof_stub int bpfprof_attach(void) { return 0; }
bpfprof_stub int bpfprof_detach(void) { return 0; }
bpfprof_stub size_t bpfprof_attachment_count(void) { return 0; }
bpfprof_stub bpfprof_zone bpfprof_zone_begin(const char *category, const char *name) { return 0; }
bpfprof_stub int bpfprof_zone_end(bpfprof_zone zone) { return 0; }
bpfprof_stub void bpfprof_instant(const char *category, const char *name) {}
bpfprof_stub void bpfprof_counter(const char *category, const char *name, double value) {}
bpfprof_stub void bpfprof_flow_begin(const char *category, const char *name, uint64_t id) {}
bpfprof_stub void bpfprof_flow_end(const char *category, const char *name, uint64_t id) {}
bpfprof_stub void bpfprof_frame_mark(const char *name) {}
bpfprof_stub void bpfprof_name_thread(const char *name) {}
bpfprof_stub bool bpfprof_recording(void) { return false; }
/* clang-format on */
#undef bpfprof_stub
#pragma GCC diagnostic pop

#endif /* BPFPROF_DISABLE */

/* What the macros below run when their scope ends. */
__attribute__((always_inline, no_instrument_function)) static inline void
bpfprof_leave_zone(const bpfprof_zone *zone)
{
	if (__builtin_expect(*zone != 0, 0))
		bpfprof_zone_end(*zone);
}

__attribute__((always_inline, no_instrument_function)) static inline void
bpfprof_leave_attachment(const int *status)
{
	if (!*status)
		bpfprof_detach();
}

#ifdef __cplusplus
}

/* An attachment for as long as the object lives, as a member of a plug-in for one. */
class bpfprof_scoped_attachment
{
      public:
	__attribute__((always_inline, no_instrument_function)) bpfprof_scoped_attachment() noexcept
	    : status(bpfprof_attach())
	{
	}
	__attribute__((always_inline, no_instrument_function)) ~bpfprof_scoped_attachment()
	{
		bpfprof_leave_attachment(&status);
	}
	bpfprof_scoped_attachment(const bpfprof_scoped_attachment &) = delete;
	bpfprof_scoped_attachment &operator=(const bpfprof_scoped_attachment &) = delete;

      private:
	int status;
};
#endif

/* A zone from here to the end of the scope. The arguments are evaluated only while recording. */
#define BPFPROF_ZONE(category, name) BPFPROF_TAGGED_ZONE(__LINE__, category, name)

/* For several zones on one line, as in a macro of your own: give each another word or number. */
#define BPFPROF_TAGGED_ZONE(tag, category, name)                       \
	const bpfprof_zone __CONCAT(bpfprof_scoped_zone_, tag)         \
		__attribute__((cleanup(bpfprof_leave_zone), unused)) = \
			bpfprof_recording() ? bpfprof_zone_begin(category, name) : 0

/* An attachment from here to the end of the scope. */
#define BPFPROF_SCOPED_ATTACHMENT()         \
	const int bpfprof_attachment_status \
		__attribute__((cleanup(bpfprof_leave_attachment), unused)) = bpfprof_attach()
