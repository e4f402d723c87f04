/* The stacks that an export uses, as a tree of its own with dense numbers. It adds frames for what
 * the catalog tells in other ways: "[cut]" at the root of a cut stack, "[no stack]" for an empty
 * one, and a waker's part. Anyone may read the vectors; number 0 of each is a blank. */
#pragma once

#include "analysis/selection.h"

enum stack_detail {
	/* One frame for each name, and another if the kernel has that name too. */
	STACKS_BY_NAME,
	/* One for each address. */
	STACKS_BY_ADDRESS,
};

struct table_function {
	const char *name;
	/* The first that one of its frames had; NULL if unknown. */
	const char *file;
	/* 0 if it has none, and always by name. */
	uint32_t module;
	bool is_kernel;
};

struct table_frame {
	uint32_t function;
	/* NULL if it stands for the whole function. */
	const struct frame *location;
};

struct stack_table {
	/* An outermost frame's caller is 0. */
	struct stack_tree nodes;
	VECTOR(struct table_frame) frames;
	VECTOR(struct table_function) functions;
	VECTOR(const struct module *) modules;

	/* These may be set before the first stack is added. The node that all stacks stand on, and
	 * whether an empty stack is that node itself, without "[no stack]". */
	uint32_t root;
	bool keeps_empty_stacks;

	enum stack_detail detail;
	bool with_wakers;
	const struct timeline *timeline;
	struct interner names;
	struct hash_map function_numbers;
	/* For each function, the frame that stands for all of it, or 0. */
	VECTOR(uint32_t) whole_frames;
	/* These are keyed by the numbers of the timeline's catalog. */
	VECTOR(uint32_t) nodes_of_stacks;
	struct hash_map nodes_of_wakers;
	VECTOR(uint32_t) frames_of_frames;
	struct hash_map module_numbers;
	VECTOR(uint32_t) path;
};

/* Without a timeline it takes only names. */
void stack_table_init(struct stack_table *table, const struct timeline *timeline,
		      enum stack_detail detail, bool with_wakers);
void stack_table_free(struct stack_table *table);

/* A frame that is only a name, such as a thread's. */
uint32_t stack_table_named_frame(struct stack_table *table, const char *name, bool is_kernel);

/* These return the node of the frame on top of `caller`, which may be 0. */
uint32_t stack_table_push_frame(struct stack_table *table, uint32_t caller, uint32_t frame);
uint32_t stack_table_push_name(struct stack_table *table, uint32_t caller, const char *name);

/* These return the leaf's node. */
uint32_t stack_table_add_stack(struct stack_table *table, uint32_t stack);
uint32_t stack_table_add_cost(struct stack_table *table, const struct cost *cost);

/* A node's frames, root first. Valid until the table is next used. */
const uint32_t *stack_table_path(struct stack_table *table, uint32_t node, size_t *count);

static inline uint32_t stack_table_caller(const struct stack_table *table, uint32_t node)
{
	return stack_tree_caller(&table->nodes, node);
}

static inline uint32_t stack_table_frame(const struct stack_table *table, uint32_t node)
{
	return stack_tree_frame(&table->nodes, node);
}

static inline const struct table_function *stack_table_function(const struct stack_table *table,
								uint32_t frame)
{
	return &table->functions.items[table->frames.items[frame].function];
}
