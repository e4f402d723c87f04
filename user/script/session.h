/* One script from its text to its end: compiling, attaching, its timers, and its target. */
#pragma once

#include "lang/diagnostic.h"
#include "script/runtime/runtime.h"
#include "target/target.h"

enum script_mode {
	SCRIPT_RUN,
	/* As far as the kernel's verifier. */
	SCRIPT_CHECK,
	SCRIPT_PARSE,
	/* The text is a pattern of probe points. */
	SCRIPT_LIST,
	SCRIPT_LIST_VARIABLES,
};

struct script_options {
	enum script_mode mode;
	struct script_source text;
	/* Its kind may be TARGET_NONE. */
	const struct target_request *target;
	VECTOR(char *) arguments;
	VECTOR(char *) presets;
	/* From -I. Each text ends in a zero byte. */
	VECTOR(struct script_source) included;
	bool skips_bad_variables;
	struct script_limits limits;
	/* "-" for standard output. */
	const char *output_path;
	/* 0 for no limit. */
	uint64_t duration_ns;
	bool verbose;

	/* For bpfprof's own warnings, on any thread; for the script's warn(); for its errors; and
	 * with `verbose`, for each step. */
	struct warner warnings;
	struct warner script_warnings;
	struct warner script_errors;
	struct warner progress;
};

/* Returns the exit status, as SystemTap's, or a negative errno. Call once in a process, before it
 * has threads. A command is started only once all else has succeeded, and may outlive the script.
 */
int script_session_run(const struct script_options *options, struct error *err);
