/* Stops two bpfprof processes from writing one output. The locks end with their descriptors, so
 * they leave no file behind and none goes stale. Where a file system has no locks, every path
 * counts as free. */
#pragma once

#include <stdbool.h>

/* Reserves a name, whether or not a file has it. Returns false if it is reserved already, or its
 * file is being written. Otherwise *lock is a descriptor to close later, or -1. */
bool path_lock_name(const char *path, int *lock);

/* Marks a file as being written, under whatever name it gets, for as long as `fd` is open. */
void path_lock_file(int fd);

bool path_is_being_written(const char *path);
