/* Where an export goes. A file takes its name only once it is whole, whether a write fails or a
 * signal ends the process. One at a time. */
#pragma once

#include <stdio.h>

#include "base/output_file.h"
#include "cli/command.h"
#include "cli/progress_line.h"

struct export_output {
	/* Write here, between export_output_start() and export_output_finish(). */
	FILE *stream;
	struct output_file file;
	struct progress_line progress;

	/* The first write's that failed, as a negative errno value. */
	int error;
	char buffer[64 * 1024];
};

/* `path` may be "-", but no capture. The output is no more readable than `inputs`. Close the output
 * even if this fails. */
int export_output_open(struct export_output *output, const struct operands *inputs,
		       const char *path, struct error *err);

/* Shows the job on a terminal, unless the output may be going there too. */
void export_output_start(struct export_output *output, const char *job);

/* Commits the file, unless a write failed or `result` is a negative errno value. */
int export_output_finish(struct export_output *output, int result, struct error *err);

void export_output_close(struct export_output *output);
