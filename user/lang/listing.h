#pragma once

#include "lang/ast.h"

/* Appends a line for each name by which the points match, sorted. */
void list_points(struct compiler *compiler, const struct points *points, bool with_variables,
		 struct buffer *out);
