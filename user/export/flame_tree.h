/* A view as one tree of names under the names of its threads, with siblings in the order of their
 * names: what folded stacks and the flame graph are made from. Node 0 is the root. */
#pragma once

#include "export/exporter.h"
#include "export/stack_table.h"

struct flame_weights {
	uint64_t self;
	uint64_t total;
};

struct flame_node {
	struct flame_weights now;
	struct flame_weights before;
	/* 0 if there is none. */
	uint32_t first_callee;
	uint32_t next_sibling;
};

struct flame_tree {
	struct stack_table table;
	/* Numbered as the table's. */
	VECTOR(struct flame_node) nodes;
};

void flame_tree_init(struct flame_tree *tree, const struct selection *selection,
		     const struct export_options *options);

/* Only this sets `before`. Weights are nanoseconds in every view. */
void flame_tree_init_difference(struct flame_tree *tree, const struct diff_tree *difference);

void flame_tree_free(struct flame_tree *tree);

/* The node that follows in a walk from the root, callers first; 0 after the last. Without `enter`
 * it skips the callees of `node`. Keeps `depth` up to date. */
uint32_t flame_tree_next(const struct flame_tree *tree, uint32_t node, bool enter, size_t *depth);
