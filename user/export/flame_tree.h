/* A view as one tree of names under the names of its threads: what folded stacks and the flame
 * graph are made from. */
#pragma once

#include "export/exporter.h"
#include "export/stack_table.h"

struct flame_weights {
	uint64_t self;
	uint64_t total;
};

struct flame_node {
	/* In `table`; 0 for the root. */
	uint32_t frame;
	uint32_t depth;
	struct flame_weights weights;
};

struct flame_tree {
	struct stack_table table;
	/* The root first, each node just before its callees, and those in order of name. */
	VECTOR(struct flame_node) nodes;
	/* For a difference, each node's weights in the old capture; otherwise empty. */
	VECTOR(struct flame_weights) before;
};

void flame_tree_init(struct flame_tree *tree, const struct selection *selection,
		     const struct export_options *options);

/* Weights are then nanoseconds in every view. */
void flame_tree_init_difference(struct flame_tree *tree, const struct diff_tree *difference);

void flame_tree_free(struct flame_tree *tree);
