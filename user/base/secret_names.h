/* Which names stand for secrets. libbpfprof uses this too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SECRET_MASK "***"

/* The characters of an option's, a variable's or a header's name. */
#define SECRET_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

/* Of an option, a variable, a header or a key: --db-password, GITHUB_TOKEN, X-Api-Key. */
bool secret_is_named(const char *name, size_t length);

/* What follows the first such name that has one of the `separators` after it; NULL if none has. */
const char *secret_find_value(const char *text, const char *separators);

/* Setting a process title also sets the thread's name to the start of it. */
void secret_mask_thread_name(char *name, size_t capacity);
