/* Completes a command line for completion.bash and completion.zsh, from the tables that parse it.
 *
 * The answer's first line is KIND, a tab, and the start of the last word that is settled, such as
 * "--view=". Each further line is a choice for the rest, a tab, and its description. KIND says what
 * the shell should offer besides: nothing, files, scripts, cgroups, programs, or launch, for the
 * command after "--". */
#pragma once

#define COMPLETION_ARGUMENT "--complete"

/* Takes the words after the program's name, up to the one under the cursor, which may be empty. */
void completion_print(char **words);
