/* What the command line and the end of a session do with a script's globals. */
#pragma once

#include "lang/ast.h"

/* Applies -G, once types are known. */
void apply_presets(struct compiler *compiler);

/* Adds an `end` probe for each global that is written but never read, to print it. */
void print_unread_globals(struct compiler *compiler);
