/* A thread that detaches a script's probes as soon as the script is over. The session's own thread
 * may block indefinitely, writing to a stalled reader. */
#pragma once

#include <pthread.h>

#include "script/programs.h"

struct watchdog {
	struct programs *programs;
	/* By clock_now(). */
	uint64_t deadline;
	/* The script is over once either is readable. They may be -1. */
	int signal_fd;
	int command_pidfd;

	int alarm;
	pthread_t thread;
	bool is_running;
};

/* Set the first four fields before. The programs' links are the watchdog's until it is joined. */
int watchdog_start(struct watchdog *watchdog, struct error *err);

/* Requests the detach now, and does not wait for it. */
void watchdog_trigger(struct watchdog *watchdog);

/* Triggers it, and waits. It need not have been started. */
void watchdog_join(struct watchdog *watchdog);
