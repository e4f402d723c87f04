/* A view as one tree of names under the names of its threads: what folded stacks and the flame
 * graph are made from. */
#pragma once

#include "export/exporter.h"
#include "export/stack_table.h"

struct flame_weights {
	uint64_t self;
	uint64_t total;
};

/* Nodes that are each the only callee of the one before. Only the last has weight of its own. */
struct flame_branch {
	/* Of the first. The others are the table's nodes after `node`. */
	uint32_t frame;
	uint32_t depth;
	uint32_t node;
	uint32_t length;
	struct flame_weights weights;
};

struct flame_tree {
	struct stack_table table;
	/* The root first, each just before its callees, and those in order of name. */
	VECTOR(struct flame_branch) branches;
	/* For a difference, where a branch is one node: its weights in the old capture. */
	VECTOR(struct flame_weights) before;
	/* And its total in the new, plus the old weights of what is gone in it. */
	VECTOR(uint64_t) widths;
};

struct flame_node {
	/* In `table`; 0 for the root. */
	uint32_t frame;
	uint32_t depth;
	struct flame_weights weights;
	uint64_t width;
	/* NULL unless it is a difference. */
	const struct flame_weights *before;

	/* Where the next one is. */
	size_t branch;
	uint32_t offset;
};

/* Moves on to the next node in the order of the branches, or from a zeroed one to the root. Returns
 * false after the last. */
static inline bool flame_tree_next(const struct flame_tree *tree, struct flame_node *node)
{
	const struct flame_branch *branch = &tree->branches.items[node->branch];

	if (node->branch == tree->branches.count)
		return false;
	node->frame = node->offset ? stack_table_frame(&tree->table, branch->node + node->offset)
				   : branch->frame;
	node->depth = branch->depth + node->offset;
	node->weights = branch->weights;
	node->width = tree->widths.count ? tree->widths.items[node->branch] : branch->weights.total;
	node->before = tree->before.count ? &tree->before.items[node->branch] : NULL;
	if (++node->offset < branch->length) {
		node->weights.self = 0;
	} else {
		node->branch++;
		node->offset = 0;
	}
	return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define flame_tree_for_each(node, tree) \
	for (struct flame_node *node = &(struct flame_node){ 0 }; flame_tree_next(tree, node);)
/* NOLINTEND(bugprone-macro-parentheses) */

void flame_tree_init(struct flame_tree *tree, const struct selection *selection,
		     const struct export_options *options);

/* Weights are then nanoseconds in every view. */
void flame_tree_init_difference(struct flame_tree *tree, const struct diff_tree *difference);

void flame_tree_free(struct flame_tree *tree);
