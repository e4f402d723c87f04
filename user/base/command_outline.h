/* What a file that is passed on tells of a command line: the program, the names of its options,
 * and the names of its files. An ellipsis stands for the rest. The caller frees the result. */
#pragma once

/* For what command_mask() takes. */
char *command_outline(const char *command);

/* For a recording's target: a shell's command, or the description of what was attached to. */
char *command_outline_target(const char *target);
