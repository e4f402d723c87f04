/* One function's weight in a selection, by source line and by address. */
#pragma once

#include "analysis/profile.h"

/* Recursion counts once. A wait is the own time of its last user frame. */
struct annotated {
	/* One of those at this line or address. */
	const struct frame *frame;
	uint64_t self;
	uint64_t total;
};

struct annotated_list {
	struct annotated *items;
	size_t count;
	size_t capacity;
};

struct annotation {
	const struct selection *selection;
	const char *name;
	/* The function's, and the selection's. */
	struct annotated sum;
	uint64_t whole;
	/* In order of file and line; a first one may have neither. */
	struct annotated_list lines;
	/* In order of module and offset. */
	struct annotated_list addresses;
};

/* Takes the function of that name, or else the heaviest that matches as for --focus, and warns of
 * the others. Free it either way. */
int annotation_init(struct annotation *annotation, const struct selection *selection,
		    const char *pattern, const struct warner *warner, struct error *err);
void annotation_free(struct annotation *annotation);
