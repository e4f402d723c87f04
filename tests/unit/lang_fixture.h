/* A made-up machine for the script compiler, and its output as text. */
#pragma once

#include "lang/compile.h"

/* The program as s-expressions, after any warnings; or the error. Valid until the next call.
 * `arguments` ends in NULL, and those with a `=` are presets. */
const char *compiled_with(const char *script, char *const *arguments);
const char *compiled(const char *script);

/* What -l or -L prints. */
const char *listed(const char *pattern, bool with_variables);
