/* What the commands that read captures share. */
#pragma once

#include "capture/reader.h"
#include "cli/command.h"

struct reading {
	struct operands files;
	struct capture_reader *reader;
};

/* Parses the command's words, whose operands are captures. `check`, which may be
 * NULL, vets the settings first. Returns false, with the status to exit with, if the command
 * should not go on. Close it either way. */
bool reading_parse(struct reading *reading, const struct command *command, char **words,
		   void *settings, int (*check)(void *settings, struct error *err),
		   int *exit_status);

void reading_close(struct reading *reading);

/* Opens, uses and closes. `use` returns the exit status, and so does this. */
int run_on_captures(const struct command *command, char **words, void *settings,
		    int (*check)(void *settings, struct error *err),
		    int (*use)(const struct reading *reading, const void *settings));
