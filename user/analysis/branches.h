/* Cuts a tree of stacks into branches: consecutive stacks, each the only callee of the one before.
 * What is kept for each branch then costs the same however deep the stacks are.
 *
 * Branches are numbered in the order of their stacks, so a caller's number is the lower. */
#pragma once

#include "capture/stack_tree.h"

struct branches {
	size_t count;

	const struct stack_tree *tree;
	/* By branch. */
	uint32_t *last_stacks;
	/* A bit for each stack that ends a branch, and for each word how many come before it. */
	uint64_t *ends;
	uint32_t *ends_before;
};

/* Then end a branch at each stack that has a weight of its own, and finish. */
void branches_init(struct branches *branches, const struct stack_tree *tree);
void branches_finish(struct branches *branches);
void branches_free(struct branches *branches);

static inline void branches_end_at(struct branches *branches, uint32_t stack)
{
	branches->ends[stack / 64] |= 1ULL << stack % 64;
}

static inline uint32_t branch_of(const struct branches *branches, uint32_t stack)
{
	return branches->ends_before[stack / 64] +
	       __builtin_popcountll(branches->ends[stack / 64] & ((1ULL << stack % 64) - 1));
}

static inline uint32_t branch_first(const struct branches *branches, uint32_t branch)
{
	return branch ? branches->last_stacks[branch - 1] + 1 : 0;
}

static inline uint32_t branch_last(const struct branches *branches, uint32_t branch)
{
	return branches->last_stacks[branch];
}

static inline uint32_t branch_caller(const struct branches *branches, uint32_t branch)
{
	return branch_of(branches,
			 stack_tree_caller(branches->tree, branch_first(branches, branch)));
}
