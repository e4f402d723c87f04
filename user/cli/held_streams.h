/* Keeps a launched command off the terminal while `top` has it. Standard streams that
 * are redirected stay as they are. */
#pragma once

#include "base/error.h"

struct held_streams {
	/* For each standard descriptor that was a terminal, a copy; otherwise -1. */
	int originals[3];
	/* An unnamed file that collects what would have been shown; or -1. */
	int output;
};

#define HELD_STREAMS_NONE ((struct held_streams){ { -1, -1, -1 }, -1 })

/* From now on, children inherit an empty input and the file. */
int held_streams_divert(struct held_streams *streams, struct error *err);

/* Gives bpfprof its own streams back. May be called again. */
void held_streams_restore(struct held_streams *streams);

/* Prints what was collected, and closes the file. */
void held_streams_show(struct held_streams *streams);
