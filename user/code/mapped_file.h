/* Opens the very file behind a mapping, and never another that has taken its place. */
#pragma once

#include "target/proc.h"

/* Where a process's files may be found. It may have ended by now, so its ancestors, which mostly
 * share its root directory, stand in for it. */
struct file_origin {
	pid_t pids[4];
	size_t count;
};

/* `age_ns` is how long ago it was mapped. -1, with errno set, on failure; ESTALE if the path now
 * names another file. */
int mapped_file_open(const struct file_origin *origin, const struct code_mapping *mapping,
		     uint64_t age_ns);

/* Whether the file was written after a mapping of this age was made. */
bool mapped_file_is_newer(int fd, uint64_t age_ns);

/* The root directory of the first of the processes that still lives, or -1. */
int file_origin_open_root(const struct file_origin *origin);

/* Where the kernel put the program's code at exec, without a file offset. Returns its path, which
 * the caller frees, or NULL. */
char *mapped_file_find_program(pid_t pid, struct code_mapping *text);
