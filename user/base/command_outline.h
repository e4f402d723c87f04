/* Reduces a command line to what is safe to share: the program, option names and file names. An
 * ellipsis replaces the rest. The caller frees the result. */
#pragma once

/* For what command_mask() takes. */
char *command_outline(const char *command);

/* For a recording's target: a shell's command, or the description of what was attached to. */
char *command_outline_target(const char *target);
