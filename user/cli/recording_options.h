/* What the commands that record share: their settings, options and session. */
#pragma once

#include "cli/command.h"
#include "record/session.h"
#include "tracy/server.h"

struct recording_settings {
	struct target_request target;
	struct store_request store;
	struct tracy_request tracy;
	uint64_t rate_hz;
	uint64_t duration_ns;
	uint64_t kill_after_ns;
	/* How far back `top` looks. */
	uint64_t window_ns;
	bool cpu_only;
	bool memory;
	bool no_lines;
	bool quiet;
};

extern const struct option sampling_options[];

/* For a row of options, since each command explains -o in its own way. */
int set_output(void *settings, const char *value, struct error *err);

int parse_mebibytes(const char *text, uint64_t *bytes, struct error *err);

/* Parses the command's words, of which some must name a target. `check` vets the other settings
 * and fills in their defaults. `use` returns the exit status, and so does this. */
int run_recording_command(const struct command *command, char **words,
			  int (*check)(struct recording_settings *settings, struct error *err),
			  int (*use)(const struct recording_settings *settings));

/* Completes the options from the settings. After a failure it shows the error, sets the exit
 * status and returns false. */
bool run_session(const struct recording_settings *settings, struct session_options *options,
		 struct session_result *result);

static inline int failure_status(const struct recording_settings *settings)
{
	return settings->target.kind == TARGET_COMMAND ? EXIT_RECORDER_FAILED : EXIT_FAILURE;
}
