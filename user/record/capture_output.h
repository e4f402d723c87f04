/* Where a recording's capture goes. */
#pragma once

#include "base/output_file.h"
#include "target/invoker.h"

/* As output_file_open(), for a file that is private to the invoker. Refuses places where the
 * capture would be garbled, or would cost another file. */
int capture_output_open(struct output_file *output, const char *path, const struct invoker *invoker,
			const struct warner *warner, struct error *err);
