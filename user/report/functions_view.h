/* The table of top functions. */
#pragma once

#include "analysis/profile.h"
#include "report/terminal.h"

/* `limit` is the number of rows, 0 for all. */
void print_top_functions(const struct terminal *terminal, const struct profile *profile,
			 size_t limit);
