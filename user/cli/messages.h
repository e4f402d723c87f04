/* bpfprof's own words, all on standard error. */
#pragma once

#include "base/error.h"

void show_error(const struct error *err);

/* Prints each warning at once. For any thread. */
extern const struct warner stderr_warner;

/* Flushes standard output and returns the exit status, having told of a failed write. */
int finish_standard_output(void);
