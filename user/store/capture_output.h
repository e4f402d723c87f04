/* Where a capture goes, and what may make way for it. */
#pragma once

#include "base/output_file.h"
#include "target/invoker.h"

/* As output_file_open(), for a file that is private to the invoker and has the guard below.
 * Refuses places where the capture would be garbled. */
int capture_output_open(struct output_file *output, const char *path, const struct invoker *invoker,
			const struct warner *warner, struct error *err);

/* Only a capture becomes PATH.old, and only a capture is lost there. Empty files do not count. */
int capture_output_guard(const char *path, struct error *err);

/* The guard for every output that is not a capture: it replaces none. */
int capture_output_protect(const char *path, struct error *err);
