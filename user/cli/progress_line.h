/* A line that tells a terminal's user that a long job goes on. Elsewhere it shows nothing. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The job may set the two counts, from any thread; each is shown unless it is 0. A message on
 * standard error writes over the line, and so must be the longer. */
struct progress_line {
	atomic_uint percent_done;
	_Atomic uint64_t bytes;

	const char *job;
	bool is_running;
	pthread_t thread;
	sem_t finished;
};

/* `job` is borrowed. A job that ends within a moment is never shown. */
void progress_line_start(struct progress_line *line, const char *job);

/* Takes the line away. Also for a zeroed line. */
void progress_line_stop(struct progress_line *line);
