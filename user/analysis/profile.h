/* A selection's weight by stack, and from that by function, module and source line. */
#pragma once

#include "analysis/branches.h"
#include "analysis/selection.h"

struct profile {
	const struct catalog *catalog;
	uint64_t total_weight;
	/* Each root is a branch of its own, with the same number. */
	struct branches branches;
	/* By branch: its last stack's own weight, and that with all the stacks on top of it. */
	uint64_t *self;
	uint64_t *total;
	/* By branch: a list of the branches with weight that it calls; 0 ends one. */
	uint32_t *first_callee;
	uint32_t *next_callee;
	/* By function: the first with its name in a file of its name. Builds of one program differ
	 * between hosts, and still make one row. */
	uint32_t *merged_functions;
};

enum profile_frames {
	PROFILE_ALL_FRAMES,
	/* Every wait ends in the same scheduler functions. */
	PROFILE_WAITS_WITHOUT_KERNEL,
};

void profile_init(struct profile *profile, const struct selection *selection,
		  enum profile_frames frames);
void profile_free(struct profile *profile);

/* The merged function on top of the stack; 0 if it is empty. */
static inline uint32_t profile_function(const struct profile *profile, uint32_t stack)
{
	return stack_is_empty(stack)
		       ? 0
		       : profile->merged_functions[stack_leaf(profile->catalog, stack)->function];
}

struct ranked_row {
	/* A function, a module or a frame. */
	uint32_t number;
	/* As the leaf, and anywhere in the stack; recursion counts once. */
	uint64_t self;
	uint64_t total;
};

/* Those with weight, by falling self weight. Free it with vector_free(). */
struct ranking {
	struct ranked_row *items;
	size_t count;
	size_t capacity;
};

struct ranking profile_rank_functions(const struct profile *profile);
struct ranking profile_rank_modules(const struct profile *profile);

/* A frame stands for each line. Time in the kernel or the C library is the calling line's own. */
struct ranking profile_rank_lines(const struct profile *profile);
