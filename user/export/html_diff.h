/* A page with a flame graph that is red where time has grown, and blue where it has shrunk. */
#pragma once

#include <stdio.h>

#include "analysis/diff_tree.h"

/* The titles name the two captures. Returns 0 or a negative errno value; write errors are left on
 * the stream. */
int export_diff_html(const struct diff_tree *tree, const char *const titles[DIFF_SIDES], FILE *out);
