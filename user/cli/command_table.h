/* Every command, and which of them a command line means. */
#pragma once

#include "cli/command.h"

/* Ends with NULL. */
extern const struct command *const commands[];

/* NULL if there is none. */
const struct command *command_named(const char *name);

/* Takes the words after the program's name, at least one, and steps past a command's name if they
 * start with one. NULL if they mean no command. */
const struct command *command_meant_by(char ***words);
