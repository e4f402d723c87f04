/* The line that shows a recording's progress on a terminal. For any thread. */
#pragma once

#include <pthread.h>

#include "record/recorder.h"

#define CLEAR_TO_LINE_END "\033[K"

struct status_line {
	/* A launched command writes to the terminal too, so the line keeps a row to itself, below
	 * the scrolling ones. */
	bool shares_terminal;
	/* The terminal's height when the line was drawn; 0 while it is not shown. */
	unsigned shown_at_rows;
	pthread_mutex_t lock;
};

/* Whether standard error can show one. */
bool status_line_possible(void);

/* Whether another job has the terminal just now. */
bool status_line_is_in_background(void);

/* Takes the line away if `progress` is NULL. */
void status_line_show(struct status_line *line, const struct recorder_progress *progress,
		      uint64_t elapsed_ns);

/* As warners, with the line as context: they print a warning, or news, without garbling the line.
 */
void status_line_warn(void *line, const char *text);
void status_line_announce(void *line, const char *text);
