/* bpfprof's own words, all on standard error. */
#pragma once

#include "base/error.h"

void show_error(const struct error *err);

/* These print each warning, or piece of news, at once. For any thread. */
extern const struct warner stderr_warner;
extern const struct warner stderr_announcer;

/* Flushes standard output and returns the exit status, having told of a failed write. */
int finish_standard_output(void);
