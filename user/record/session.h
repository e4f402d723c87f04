/* One recording from start to end: target, probe, output, and the signals that steer it. */
#pragma once

#include "record/recorder.h"

struct session_options {
	const struct target_request *target;
	const char *output_path;
	uint64_t rate_hz;
	/* 0 for no limit. */
	uint64_t duration_ns;
	bool scheduler_events;

	/* Gets every event too, with stacks in this catalog. */
	struct sink *sink;
	struct catalog *catalog;
	/* Called on any thread. */
	const struct warner *warner;
	/* Called a few times a second, and with NULL when the recording ends. May be NULL. */
	void (*show_progress)(void *context, const struct recorder_progress *progress,
			      uint64_t elapsed_ns);
	void *progress_context;
};

struct session_result {
	/* For a launch, or a failure that has a status of its own; otherwise 0. */
	int exit_status;
	uint64_t bytes_written;
};

/* Call once in a process, before it has threads. Whatever happens, no launched command is left. */
int session_run(const struct session_options *options, struct session_result *result,
		struct error *err);
