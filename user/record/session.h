/* One recording from start to end: target, probe, output, and the signals that steer it. */
#pragma once

#include "record/recorder.h"

enum session_request {
	REQUEST_NOTHING,
	/* Of a flight recorder. */
	REQUEST_DUMP,
	/* A launched command is ended too. */
	REQUEST_STOP,
};

/* What the user sees of a session. Embed one; its functions are called on the session's thread. */
struct session_host {
	/* The probes are live, and threads may start. A launched command is still held. The
	 * recording lasts until end(). */
	int (*start)(struct session_host *host, const struct recording *recording,
		     struct error *err);
	/* Called a few times a second, and when `input_fd` is readable. May be NULL. */
	enum session_request (*attend)(struct session_host *host,
				       const struct recorder_progress *progress,
				       uint64_t elapsed_ns);
	/* The recording has stopped, and a launched command is slow to end: messages must be seen
	 * from now on. May be NULL. */
	void (*linger)(struct session_host *host);
	/* Called when the recording has ended, or failed to start. */
	void (*end)(struct session_host *host);
	/* Negative if there is none. */
	int input_fd;
};

struct session_options {
	const struct target_request *target;
	const struct store_request *store;
	uint64_t rate_hz;
	/* 0 for no limit. */
	uint64_t duration_ns;
	/* From the SIGTERM that ends a launched command to SIGKILL; 0 for never. */
	uint64_t kill_after_ns;
	bool scheduler_events;
	bool memory;
	bool no_lines;

	/* These get every event too, with stacks in this catalog. The list ends with NULL. */
	struct live_sink *const *sinks;
	struct catalog *catalog;
	/* Both are called on any thread. The second tells of what went well. */
	const struct warner *warner;
	const struct warner *announcer;
	struct session_host *host;
};

struct session_result {
	/* For a launch, or a failure that has a status of its own; otherwise 0. */
	int exit_status;
	/* A signal asked bpfprof, or through it the command, to end. */
	bool interrupted;
	uint64_t bytes_written;
	/* Of a rotation's last file; otherwise 0. */
	uint64_t file_number;
};

/* Call once in a process, before it has threads. Whatever happens, no launched command is left. */
int session_run(const struct session_options *options, struct session_result *result,
		struct error *err);
