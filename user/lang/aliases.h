/* From the points that a script names, through aliases, to the environment's concrete ones. */
#pragma once

#include "lang/ast.h"

/* One probe or alias on the way to a concrete point. */
struct step {
	/* The entry in its list of points that matched. */
	const struct point *written;
	/* NULL for the script's probe, which is the last step. */
	const struct alias *alias;
	/* How many components followed the alias's name. */
	size_t suffix_count;
	const struct step *outer;
};

struct match {
	const struct probe_point *point;
	/* The name by which the script reached it. */
	const char *name;
	/* The innermost first, which is the order that prologues run in. */
	const struct step *steps;
};

struct matches {
	struct match *items;
	size_t count;
	size_t capacity;
};

/* Fails unless every point that is not optional exists. */
struct matches match_points(struct compiler *compiler, const struct points *points);
