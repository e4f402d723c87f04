/* Tells a signal that was sent to the whole process group from one sent to bpfprof alone.
 *
 * The receiver sees no difference, so a second, idle process in the group is asked whether it got
 * the signal too. The command can then stay in the group, with the terminal and job control. */
#pragma once

#include "target/signals.h"

struct witness {
	/* 0 if there is none. */
	pid_t pid;
	int channel;
};

/* Call before starting threads. Returns 0 or a negative errno. It ends when bpfprof does. */
int witness_start(struct witness *witness);

/* Call once for each signal received. Waits briefly before it returns false. */
bool witness_got(const struct witness *witness, const struct received_signal *received);

void witness_stop(struct witness *witness);
