/* The summary that a recording ends with. */
#pragma once

#include "analysis/summary.h"

/* Prints to standard error. Lines, inlined calls and late JIT names are only in the capture, so a
 * small one is read back; otherwise, or if `path` is NULL, the live summary serves. */
void print_closing_summary(struct summary *live, const char *path);
