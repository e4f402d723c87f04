/* An output that is not a capture: an export, a page, a diff, or what a script prints. */
#pragma once

#include "base/output_file.h"

/* As output_file_open(). The output never replaces a capture, and is no more readable than the
 * file that it replaces, nor than the captures that it is made from. Under sudo it is the
 * invoker's. */
int plain_output_open(struct output_file *output, const char *path, const char *const *captures,
		      size_t capture_count, struct error *err);
