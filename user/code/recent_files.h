/* Keeps the files that were mapped lately open, since a build maps the same few in each process.
 * Opening one through a process takes that process's mmap lock, and under CPU contention the lock's
 * holder may not run for a long time. A zeroed one is empty. */
#pragma once

#include "base/hash_map.h"
#include "target/proc_text.h"

struct recent_files {
	/* From a hash of device, inode and path to the descriptor plus one: for those that were
	 * mapped since the last sweep, and for those of the period before. */
	struct hash_map current;
	struct hash_map earlier;
};

/* A new descriptor of the mapped file, or -1 if it is not among them. */
int recent_files_open(struct recent_files *recent, const struct code_mapping *mapping);

/* `fd` is the mapped file's, and stays the caller's. Only files beside the system's own are
 * kept. */
void recent_files_add(struct recent_files *recent, const struct code_mapping *mapping, int fd);

/* Closes those that were not mapped since the last call. */
void recent_files_sweep(struct recent_files *recent);

void recent_files_free(struct recent_files *recent);
