/* Opens a capture's output file, and decides which existing files it may replace. */
#pragma once

#include "base/output_file.h"
#include "target/invoker.h"

/* As output_file_open(), for a file that is private to the invoker and has the guard below.
 * Refuses outputs where the capture would be garbled. */
int capture_output_open(struct output_file *output, const char *path, const struct invoker *invoker,
			const struct warner *warner, struct error *err);

/* Fails unless PATH and PATH.old are each a capture, empty or absent. */
int capture_output_guard(const char *path, struct error *err);

/* The guard for every output that is not a capture: it replaces none. */
int capture_output_protect(const char *path, struct error *err);
