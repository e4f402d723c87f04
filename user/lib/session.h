/* The program's own session: its tracer, its file and its timer. All need the controller's lock. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "lib/output.h"
#include "lib/tracer.h"

struct session {
	/* Without its strings. */
	struct bpfprof_options options;
	struct output output;
	/* The program stopped the last session itself, and so could have moved its file. If it
	 * names a path again, it means to replace what is there. */
	bool was_collected;
	/* Of the last session that stopped. Too large for some threads' stacks. */
	struct bpfprof_result result;

	bool has_timer;
	pthread_t timer;
	sem_t timer_cancelled;
	uint64_t timer_deadline;
	uint64_t timer_generation;
};

/* There must be no session. */
int session_start(struct bpfprof_options options);

/* These three need a session. The first leaves its outcome in `process.session.result`; the second
 * is for when no caller will see that, and prints any problem. */
int session_stop(void);
int session_stop_and_report(void);
int session_clear(void);

/* Cancels and joins the timer, if there is one. It may have stopped its session already. */
void session_end_timer(void);
