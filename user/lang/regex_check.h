/* The C library can take exponential time and memory over a regex, so each is measured first. */
#pragma once

#include "lang/compiler.h"

/* Fails unless the pattern is a valid POSIX extended regex, within the limits. */
void check_regex(struct compiler *compiler, struct position position, const char *pattern);

/* What follows the bracket expression, the escape or the byte that starts `text`. */
const char *regex_skip_atom(const char *text);
