/* The call trees of two captures laid over each other, with functions matched by name. */
#pragma once

#include "analysis/selection.h"

enum diff_side {
	DIFF_OLD,
	DIFF_NEW,
	DIFF_SIDES,
};

struct diff_node {
	/* Lower than its own number. Node 0 is the root, "all"; its children are threads' names. */
	uint32_t parent;
	bool is_kernel;
	/* Any bytes. */
	const char *name;
	/* With its callees, in view_comparable_unit(). */
	uint64_t amounts[DIFF_SIDES];
	/* diff_build_tree() sets the rest. Whether the change is within the noise: that of this
	 * node, and of its function's own amount and total wherever it is called. */
	bool is_noise;
	bool function_self_is_noise;
	bool function_total_is_noise;
	/* The part of the noise that sampling gives its own amount, to judge sums of nodes by. */
	uint64_t self_noise;
};

struct diff_tree {
	enum view view;
	VECTOR(struct diff_node) nodes;
	struct interner names;
	double scale;
	const char *filter_text;
	/* Set by diff_build_tree(). */
	double run_noise;
	uint64_t least_noise;
};

/* What NEW's times are multiplied by. Two runs that were recorded to their ends did the same job,
 * but of two stretches of a server's life only the rates can be compared. */
double diff_scale(const struct selection *const sides[DIFF_SIDES]);

/* Gets each cost, with the node that it ends in. */
typedef void diff_cost_visitor(void *context, enum diff_side side, uint32_t node,
			       const struct cost *cost);

/* Both have the same view. The tree does not refer to them. A wait ends at its last user frame. */
void diff_tree_build(struct diff_tree *tree, const struct selection *const sides[DIFF_SIDES],
		     diff_cost_visitor *visitor, void *context);
void diff_tree_free(struct diff_tree *tree);
