/* A command line with *** in place of whatever looks secret, and otherwise as it was.
 * docs/security.md lists what does. The caller frees the result. */
#pragma once

/* For a process's arguments as text_append_arguments() quotes them, or its title. */
char *command_mask(const char *command);

/* For a shell's command, which may have pipes and the like. */
char *command_mask_script(const char *script);
