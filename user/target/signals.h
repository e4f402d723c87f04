/* A recording reads its signals from a signalfd, so no handler runs and no wait is interrupted. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

struct signal_watch {
	/* Readable when SIGINT, SIGTERM, SIGHUP or SIGQUIT is pending. */
	int fd;
	sigset_t watched;
	sigset_t inherited_mask;
	bool inherited_child_ignored;
};

struct received_signal {
	int number;
	/* 0 for the kernel, as on behalf of a terminal. */
	pid_t sender;
};

/* SIGUSR1 and SIGUSR2 do nothing from now on, unless watched. Children's programs inherit none of
 * this. */
void signal_disarm_user_signals(void);

/* Call before any thread starts. Also turns SIGPIPE and SIGXFSZ into failed writes. */
int signal_watch_open(struct signal_watch *watch, struct error *err);

/* Watches one more signal. Call it, too, before any thread starts. */
void signal_watch_add(struct signal_watch *watch, int number);

/* Returns false if none is pending. */
bool signal_watch_take(struct signal_watch *watch, struct received_signal *received);

/* Puts back, for the calling thread, the signal state that bpfprof was started with. */
void signal_watch_undo(const struct signal_watch *watch);

/* The signals stay blocked, so that a late one cannot cut the summary short. */
void signal_watch_close(struct signal_watch *watch);
