/* Where a script prints. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/output_file.h"

struct script_output {
	FILE *stream;
	struct output_file file;
	/* Readable once a signal is pending, which ends the wait for a stalled reader. */
	int signal_fd;
};

/* `path` must outlive the output, which must not move. Close it even if this fails. */
int script_output_open(struct script_output *output, const char *path, int signal_fd,
		       struct error *err);

void script_output_close(struct script_output *output);
