/* The two passes over tokens that come before parsing, in this order. */
#pragma once

#include "lang/lexer.h"

/* Records each @define and expands each use. A script sees its own macros and the library's. */
struct tokens expand_macros(struct compiler *compiler, struct tokens tokens);

/* Picks the branches of %( ... %? ... %: ... %), and pastes in the script's arguments. */
struct tokens resolve_conditionals(struct compiler *compiler, struct tokens tokens);

/* The `%)`, or with `or_else` a `%:` before it, that ends what `opener` began at `from`. */
const struct token *find_closer(struct compiler *compiler, const struct token *opener,
				const struct token *from, const struct token *end, bool or_else);
