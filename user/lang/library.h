/* A library file is parsed only once a script needs a name that it defines, which a search of its
 * text tells: each definition starts a line, as `function NAME`, `probe NAME`, `global NAME` or
 * `@define NAME`. */
#pragma once

#include "lang/compiler.h"

/* Afterwards the symbol holds the library's definitions of that kind. */
void library_search(struct compiler *compiler, struct symbol *symbol, enum definition_kind kind);

void library_load_all(struct compiler *compiler);
