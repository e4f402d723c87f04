/* One file that a reader reads: its descriptor, and its blocks. */
#pragma once

#include <sys/stat.h>

#include "capture/block.h"

struct capture_input {
	/* Printable. */
	char *name;
	/* NULL for a pipe, which is read from a copy. */
	char *path;
	/* -1 while it is put aside. */
	int fd;
	struct stat status;
	struct block_index index;
};

/* "-" is standard input. Free it either way. */
int capture_input_open(struct capture_input *input, const char *path, struct error *err);

/* Closes it if too many are open. Until then, a rotation that deletes it takes nothing away. */
void capture_input_put_aside(struct capture_input *input, size_t open_count);

/* Opens it again if need be. Fails if it was removed or replaced meanwhile. */
int capture_input_resume(struct capture_input *input, struct error *err);

void capture_input_free(struct capture_input *input);

/* Fills err for an errno from opening a capture, whose name is printable, and returns -code. */
int capture_explain_open_failure(const char *name, int code, struct error *err);
