/* What this machine and user can record, piece by piece. */
#pragma once

#include "base/error.h"
#include "probe/probe.h"

enum finding_level {
	FINDING_OK,
	/* Recording works without it. */
	FINDING_INFO,
	FINDING_MISSING,
};

enum preflight_verdict {
	VERDICT_FULL,
	VERDICT_LIMITED,
	VERDICT_NONE,
};

/* `text` may have further lines, which give the fix. */
typedef void finding_handler(enum finding_level level, const char *subject, const char *text);

/* Looks at each prerequisite, then opens the very probe that a recording would, without starting
 * it. */
enum preflight_verdict preflight_run(const struct probe_options *options, finding_handler *report);
