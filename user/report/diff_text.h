/* A diff, as text or as JSON. docs/diff.md describes both. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"
#include "base/text.h"

/* `top` is the rows of each table; 0 for the usual number. */
void print_diff(FILE *out, const struct diff *diff, size_t top);
void print_diff_json(FILE *out, const struct diff *diff, size_t top);

/* Such as "+10.4%", "new" or "gone". */
struct short_text change_percent(const struct change *change);
