/* The page's tree of stacks. It holds only those in use, and merges the frames of a line.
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
	/* Numbers each pair of a file and a line. */
	struct hash_map sources;
	struct html_column source_files;
	struct html_column source_lines;
	struct interner stacks;
	struct html_column site_distances;
	struct html_column exclusions;
	/* From a path's address to its number, and back. */
	struct hash_map files;
	VECTOR(const char *) paths;
	/* By the catalog's numbers; 0 until known. */
	VECTOR(uint32_t) function_labels;
	VECTOR(uint32_t) frame_sources;
	VECTOR(uint32_t) numbers;
};

/* `kind` is a LabelKind of stacks.js. Labels count from 1. */
uint32_t html_label(struct html_stacks *stacks, const char *name, const char *kind,
		    const char *origin);

uint32_t html_stack_add(struct html_stacks *stacks, struct html_stack stack);

/* The page's number for a stack of the catalog. */
uint32_t html_stack_of(struct html_stacks *stacks, uint32_t stack);

/* Also frees them. */
void html_stacks_write(struct html_stacks *stacks, struct html_page *page);
