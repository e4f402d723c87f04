/* The names by which two captures' functions are matched, even across a rebuild. */
#pragma once

#include "analysis/diff_tree.h"

/* Drops what a compiler adds to the copies and parts of a function, such as ".isra.0". */
uint32_t diff_name_of_text(struct interner *names, const char *name);

/* By function of one side: a number in `names`. Code without symbols can be told apart only if both
 * sides have the same build of its file, and goes by the new name of a renamed program. The caller
 * frees the array. */
uint32_t *diff_names_of_functions(struct interner *names,
				  const struct selection *const sides[DIFF_SIDES],
				  enum diff_side side);
