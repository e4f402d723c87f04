/* Stacks as a tree with dense numbers: each is a frame on top of its caller, whose number is lower.
 *
 * Frames are added in chains, so most stacks come right after their caller. Such a stack takes 4
 * bytes, and no entry in the hash map. */
#pragma once

#include <stdbool.h>

#include "base/hash_map.h"
#include "base/vector.h"

#define STARTS_CHAIN 0x80000000U

struct chain_start {
	uint32_t caller;
	uint32_t frame;
};

/* Anyone may read `count`. */
struct stack_tree {
	/* Each stack's frame, or STARTS_CHAIN and an index into `starts`. */
	uint32_t *items;
	size_t count;
	size_t capacity;
	VECTOR(struct chain_start) starts;
	struct hash_map numbers_of_starts;
};

/* The first stacks are roots, whose caller and frame are 0. */
void stack_tree_init(struct stack_tree *tree, uint32_t roots);
void stack_tree_free(struct stack_tree *tree);

/* Returns the number of an equal stack if there is one. */
uint32_t stack_tree_add(struct stack_tree *tree, uint32_t caller, uint32_t frame);

static inline bool stack_tree_starts_chain(const struct stack_tree *tree, uint32_t stack)
{
	return tree->items[stack] & STARTS_CHAIN;
}

static inline uint32_t stack_tree_caller(const struct stack_tree *tree, uint32_t stack)
{
	uint32_t item = tree->items[stack];

	return item & STARTS_CHAIN ? tree->starts.items[item - STARTS_CHAIN].caller : stack - 1;
}

static inline uint32_t stack_tree_frame(const struct stack_tree *tree, uint32_t stack)
{
	uint32_t item = tree->items[stack];

	return item & STARTS_CHAIN ? tree->starts.items[item - STARTS_CHAIN].frame : item;
}
