/* The options that choose a target, for every command that takes one. */
#pragma once

#include "cli/command.h"
#include "target/target.h"

/* The command's settings must start with a struct target_request. */
extern const struct option target_options[];
extern const struct option thread_options[];
extern const struct option script_target_options[];

/* Takes the command after "--", and refuses combinations that could record nothing. The kind may
 * stay TARGET_NONE. */
int target_options_finish(struct target_request *request, const struct operands *operands,
			  struct error *err);

int refuse_stray_word(const char *word, struct error *err);
