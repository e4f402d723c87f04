/* The page's tree of stacks. It holds only those in use, and merges the frames of a function.
 * Stack 0 is the empty one. user/viewer/stacks.js reads it. */
#pragma once

#include "analysis/selection.h"
#include "export/html_page.h"

struct html_stack {
	uint32_t caller;
	uint32_t label;
	/* A number in `sources`, or 0. */
	uint32_t source;
};

/* Set `selection` in a zeroed one, unless only labels and stacks of one's own making are added. */
struct html_stacks {
	const struct selection *selection;
	struct interner labels;
	struct interner sources;
	struct interner stacks;
	struct html_column site_distances;
	struct html_column exclusions;
	/* By the catalog's numbers; 0 until known. The second are for stacks with source lines. */
	VECTOR(uint32_t) function_labels;
	VECTOR(uint32_t) numbers[2];
};

/* `kind` is a LabelKind of stacks.js. Labels count from 1. */
uint32_t html_label(struct html_stacks *stacks, const char *name, const char *kind,
		    const char *origin);

uint32_t html_stack_add(struct html_stacks *stacks, struct html_stack stack);

/* The page's number for a stack of the catalog. */
uint32_t html_stack_of(struct html_stacks *stacks, uint32_t stack, bool with_lines);

/* Also frees them. */
void html_stacks_write(struct html_stacks *stacks, struct html_page *page);
