/* A thread that detaches a script's probes as soon as the script is over. The session's own thread
 * may block indefinitely, writing to a stalled reader. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "script/programs.h"

struct watchdog {
	struct programs *programs;
	/* The script is over once either is readable. They may be -1. */
	int signal_fd;
	int command_pidfd;

	uint64_t deadline;
	sem_t armed;
	int alarm;
	pthread_t thread;
	bool is_running;
};

/* Set the first three fields before. The programs' links are the watchdog's until it is joined. */
int watchdog_start(struct watchdog *watchdog, struct error *err);

/* It does nothing before this. The deadline is UINT64_MAX for none. */
void watchdog_arm(struct watchdog *watchdog, uint64_t deadline);

/* Requests the detach now, and does not wait for it. */
void watchdog_trigger(struct watchdog *watchdog);

/* Triggers it, and waits. It need not have been started. */
void watchdog_join(struct watchdog *watchdog);
