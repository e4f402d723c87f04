/* What happens to lowered code, in this order. */
#pragma once

#include "lang/lower.h"

/* Removes assignments that nothing reads. */
void remove_dead_code(struct compiler *compiler);

/* Valid after that. */
bool has_effects(const struct ir_node *expression);

/* Lists in the program the functions and globals that its handlers reach, and numbers those and
 * each body's locals. It is repeated after a pass that may leave some unused. */
void collect_reachable(struct compiler *compiler);

/* Fails on what is still unresolved, and on a foreach that changes its own array. Warns of
 * variables that are read but never set. */
void check_uses(struct compiler *compiler);

void infer_types(struct compiler *compiler);

/* Replaces calls of the library's one-line functions, so that their errors point at the script. */
void inline_library_calls(struct compiler *compiler);

/* Makes the program's handlers from the instances, merging those that differ only in literals. */
void share_handlers(struct compiler *compiler);
