/* A trace's file. It is opened and locked when the session starts, so that a bad path fails then,
 * and so that a child with the same environment picks another. It is emptied only at the end. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct output {
	char path[PATH_MAX];
	bool is_temporary;
	int fd;
	struct stat opened;
	/* The file has a number, since the path held an earlier trace of this process. */
	bool is_numbered;
};

/* NULL makes a temporary file. If a live process has its trace at `path`, the name gets this one's
 * id. If a trace of this process is there, it gets a number too, unless `replaces_own`. A file that
 * is no trace gives -EEXIST. On failure `output->path` is what failed. */
int output_open(struct output *output, const char *path, bool replaces_own);

/* Makes `fd` ready for the trace, whatever the host has done to the descriptor or the file. */
int output_begin(struct output *output);

int output_close(struct output *output);

bool output_is_json(const struct output *output);
