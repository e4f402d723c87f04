/* An output that takes its name only when committed, so that a failure leaves the old file alone.
 * It never writes through a symlink: the writer may be root, and the directory anyone's. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct output_file {
	int fd;
	const char *path;
	/* NULL for standard output, a pipe or a device, and after the commit. */
	char *temporary_path;
};

/* "-" is standard output. `path` must outlive the output. Close it even if this fails. */
int output_file_open(struct output_file *output, const char *path, mode_t mode, struct error *err);

/* With `keep_old`, a file already there becomes PATH.old. Writing may go on afterwards. */
int output_file_commit(struct output_file *output, bool keep_old, struct error *err);

/* Whether what is written to `fd` would land in this output. /dev/null does not count. */
bool output_file_is_descriptor(const struct output_file *output, int fd);

/* Fills err for a write that failed with this errno, and returns -code. */
int output_file_explain(const struct output_file *output, int code, struct error *err);

/* Removes the file unless it was committed. */
void output_file_close(struct output_file *output);
