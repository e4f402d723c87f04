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
	/* No change of its function is beyond the noise. Set by diff_mark_noise(). */
	bool is_noise;
};

struct diff_tree {
	enum view view;
	VECTOR(struct diff_node) nodes;
	struct interner names;
};

/* What NEW's times are multiplied by. Two runs that were recorded to their ends did the same job,
 * but of two stretches of a server's life only the rates can be compared. */
double diff_scale(const struct selection *const sides[DIFF_SIDES]);

/* Both have the same view. The tree does not refer to them. */
void diff_tree_build(struct diff_tree *tree, const struct selection *const sides[DIFF_SIDES]);
void diff_tree_free(struct diff_tree *tree);
