/* A command that is forked at once but held, on a socket, until the probes are live.
 * If bpfprof dies first, the socket closes and the child exits without running anything. */
#pragma once

#include <sys/resource.h>

#include "target/command_words.h"
#include "target/invoker.h"
#include "target/witness.h"

enum {
	EXIT_RECORDER_FAILED = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct descendant {
	pid_t pid;
	int pidfd;
};

struct launch {
	const struct command_words *command;
	/* 0 once it has been reaped. */
	pid_t pid;
	int pidfd;
	/* After the release, readable once the exec has succeeded or failed; then -1. */
	int channel;
	/* Where libbpfprof offers its rings, if that was asked for; otherwise -1. */
	int library_listener;
	struct witness witness;
	/* A shell that we put in front of a pipeline passes no signal on, so its descendants count
	 * as the command too. These were found when a signal was sent. */
	VECTOR(struct descendant) descendants;

	/* Set by reaping. */
	int wait_status;
	struct rusage usage;
};

struct launch_options {
	const struct command_words *command;
	const struct signal_watch *signals;
	/* NULL to run it as ourselves. */
	const struct invoker *user;
	bool stdout_to_stderr;
	bool listen_for_library;
};

/* Call before starting threads or changing limits. */
int launch_fork(struct launch *launch, const struct launch_options *options, struct error *err);

/* Returns false if the child died while it was held. */
bool launch_release(struct launch *launch);

/* Call when the channel is readable. Fails, with the errno of the exec, if the command cannot run.
 */
int launch_read_outcome(struct launch *launch, struct error *err);

/* Passes on a signal that bpfprof received, unless the command received it too. */
void launch_forward(struct launch *launch, const struct received_signal *received);

/* A stopped command is continued, so that it can act on the signal. */
void launch_signal(struct launch *launch, int number);

/* The pidfd of a process that was signalled as the command and has not ended, or -1. */
int launch_survivor(const struct launch *launch);

/* Blocks until the command has ended. */
void launch_reap(struct launch *launch);

/* 0 to 255, as a shell would give it. */
int launch_exit_status(const struct launch *launch);

/* Kills and reaps a child that is still there. */
void launch_close(struct launch *launch);
