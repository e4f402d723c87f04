/* Finds functions by what a user typed. Text that stands in a name as it is wins over its meaning
 * as an extended regular expression, so that `operator|` or `main.(*Cart).Add` can be copied from a
 * report. user/viewer/pattern.js does the same. */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"

/* By function; NULL if none matches, or without a pattern. The caller frees it. */
bool *functions_matching(const struct catalog *catalog, const char *pattern);

/* Fails if no name holds the text, and it cannot be meant as a regular expression. It may be NULL.
 */
int check_name_pattern(const struct catalog *catalog, const char *pattern, struct error *err);
