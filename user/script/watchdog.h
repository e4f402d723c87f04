/* A thread that takes a script's probes out as soon as the script is over. The session's own thread
 * may be stuck for any length of time, writing to a reader that does not read. */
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

/* Has the probes taken out now, and does not wait for that. */
void watchdog_trip(struct watchdog *watchdog);

/* Trips it, and waits. It need not have been started. */
void watchdog_join(struct watchdog *watchdog);
