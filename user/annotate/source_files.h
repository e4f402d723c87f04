/* The text of the source files that a capture names. A capture may name any path, so give up
 * borrowed privilege first. */
#pragma once

#include "analysis/timeline.h"

struct source_file {
	/* Where it was found; NULL if it was not, and it then has no lines. */
	char *path;
	/* It was changed after the build, so its lines may have moved. */
	bool is_newer;
	struct buffer contents;
	/* Where each line starts. */
	VECTOR(uint32_t) starts;
};

/* Set the first two in a zeroed one. */
struct source_files {
	const struct timeline *timeline;
	/* Searched for ever shorter tails of a path, before the path itself. May be NULL. */
	const char *directory;
	struct hash_map by_path;
	size_t bytes_read;
};

/* The frame must have a file. The result lasts until the files are freed. */
const struct source_file *source_files_find(struct source_files *files, const struct frame *frame);
void source_files_free(struct source_files *files);

/* Printable, with its tabs expanded. NULL if there is no such line. The caller frees it. */
char *source_file_line(const struct source_file *file, uint32_t line);

struct line_range {
	uint32_t first;
	uint32_t last;
};

/* What to show with a line that has weight: a few around it, and those up to the next one, or 0,
 * if that is near. */
struct line_range source_lines_around(uint32_t line, uint32_t next);

/* The file at `path` if it is the very build that ran as the module; otherwise -1. */
int open_recorded_build(const struct module *module, const char *path);
