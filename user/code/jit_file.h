/* Follows a process's /tmp/perf-PID.map as it appears, grows, or is written anew.
 * Anyone may have put anything there. */
#pragma once

#include <sys/stat.h>

#include "binary/jit_map.h"
#include "code/mapped_file.h"

struct jit_file {
	/* As the process itself would name it. */
	char *path;
	/* Its /tmp, held to outlast it; -1 if that is ours too. */
	int directory;
	/* The process's real and effective user. */
	uid_t owners[2];
	/* An older file is that of an earlier process with the same id. */
	uint64_t start_unix_ns;

	int fd;
	/* As of the last look. */
	struct stat status;
	/* Why what is at the path is not read, or NULL. */
	const char *refusal;
	uint64_t bytes_read;
	/* Of the last bytes read. If they change, the file was written anew. */
	uint64_t tail_hash;
};

/* `known_unix_ns` is when the process was first seen, which serves if it has ended by now. */
void jit_file_init(struct jit_file *file, const struct file_origin *origin, uint64_t known_unix_ns);

/* Returns whether the file has changed since the last look. Its `status` then says when. */
bool jit_file_look(struct jit_file *file);

/* Adds what was there at the last look. Returns false if the deadline came first. */
bool jit_file_read(struct jit_file *file, struct jit_map *map, uint64_t deadline);

void jit_file_close(struct jit_file *file);
