/* Turns a typo, or a habit from perf, into what to write instead. Both return -EINVAL. */
#pragma once

#include "cli/command.h"

/* `spelling` is printable. */
int explain_unknown_option(const struct command *command, const char *spelling, struct error *err);

/* `words` start with the unknown one. Both lists end with NULL. */
int explain_unknown_command(char **words, const struct command *const *commands, struct error *err);
