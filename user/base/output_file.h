/* An output that has no name until it is committed, so that neither a failure nor SIGKILL leaves
 * anything behind or harms the old file. It never writes through a symlink: the writer may be root,
 * and the directory anyone's. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Fails if the existing file at the path must not be replaced. */
typedef int output_guard(const char *path, struct error *err);

struct output_file {
	int fd;
	const char *path;
	/* In the same directory as the path. NULL for standard output, a pipe or a device, and
	 * after the commit. */
	char *temporary_path;
	/* Set from the start on a file system without O_TMPFILE. */
	bool has_temporary_name;
	/* Called at the commit. May be NULL. */
	output_guard *guard;
	int name_lock;
};

/* "-" is standard output. `path` must outlive the output. Close it even if this fails. */
int output_file_open(struct output_file *output, const char *path, mode_t mode, struct error *err);

/* Locks the path against other bpfprof processes until the output is closed. Fails now, rather than
 * at the commit, if it is in use or the guard refuses. */
int output_file_reserve(struct output_file *output, struct error *err);

/* With `keep_old`, a file already there becomes PATH.old. Writing may go on afterwards. */
int output_file_commit(struct output_file *output, bool keep_old, struct error *err);

/* After a failed commit, keeps the file under its temporary name, and adds that to err's message.
 * Returns whether it could. */
bool output_file_rescue(struct output_file *output, struct error *err);

/* Whether what is written to `fd` would land in this output. /dev/null does not count. */
bool output_file_is_descriptor(const struct output_file *output, int fd);

/* These fill err, and return the negative code: for a write that failed with this errno, and for a
 * path that another bpfprof is using. */
int output_file_explain(const struct output_file *output, int code, struct error *err);
int output_file_refuse_busy(const char *path, struct error *err);

/* Removes the file unless it was committed. A zeroed output may be closed too. */
void output_file_close(struct output_file *output);
