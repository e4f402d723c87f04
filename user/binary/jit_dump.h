/* Names generated code from a jit-PID.dump, in the format that perf defines. */
#pragma once

#include "binary/jit_map.h"

/* A zeroed one is at the file's start. */
struct jit_dump {
	uint64_t offset;
	/* When the record at that offset was written, by CLOCK_MONOTONIC, if it is still to come.
	 */
	uint64_t next_time;
	bool is_broken;
};

/* Adds the functions that were loaded up to `time`, or all if the file has another clock. Returns
 * how many records it took, which is at most `max_records`. */
size_t jit_dump_read(struct jit_dump *dump, int fd, uint64_t time, size_t max_records,
		     struct jit_map *map);
