/* A profile as a tree of functions, towards the callees or towards the callers. */
#pragma once

#include "analysis/profile.h"

enum {
	CALL_TREE_MAX_DEPTH = 1000,
};

enum call_direction {
	TOWARDS_CALLEES,
	TOWARDS_CALLERS,
};

struct call_node {
	uint32_t depth;
	/* How many of the nodes above it, and it, have siblings in the tree. */
	uint32_t forks;
	/* 0 where a stack was cut. */
	uint32_t function;
	uint64_t total;
	/* Towards the callees: the part that is in none of them. */
	uint64_t self;
};

/* Each node comes before those below it, and the heavier of two siblings first. */
struct call_tree {
	struct call_node *items;
	size_t count;
	size_t capacity;
};

struct call_tree_options {
	enum call_direction direction;
	/* By function: where to start, at its outermost call in each stack. If NULL, the tree
	 * starts at the roots of the stacks, or towards the callers at their leaves. */
	const bool *start_functions;
	/* Lighter nodes are left out, and so are those at `depth` and below. */
	uint64_t least_weight;
	uint32_t depth;
};

/* Free it with vector_free(). */
struct call_tree call_tree_build(const struct profile *profile,
				 const struct call_tree_options *options);
