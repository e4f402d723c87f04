#include "analysis/branches.h"

static size_t word_count(const struct branches *branches)
{
	return branches->tree->count / 64 + 1;
}

void branches_init(struct branches *branches, const struct stack_tree *tree)
{
	*branches = (struct branches){ .tree = tree };
	branches->ends = must_calloc(word_count(branches), sizeof(*branches->ends));
	for (uint32_t stack = 1; stack < tree->count; stack++) {
		if (!stack_tree_starts_chain(tree, stack))
			continue;
		branches_end_at(branches, stack - 1);
		branches_end_at(branches, stack_tree_caller(tree, stack));
	}
	branches_end_at(branches, tree->count - 1);
}

void branches_finish(struct branches *branches)
{
	VECTOR(uint32_t) lasts = { 0 };

	branches->ends_before = must_calloc(word_count(branches), sizeof(*branches->ends_before));
	for (size_t word = 0; word < word_count(branches); word++) {
		branches->ends_before[word] = lasts.count;
		for (uint64_t bits = branches->ends[word]; bits; bits &= bits - 1)
			vector_push(&lasts, word * 64 + __builtin_ctzll(bits));
	}
	branches->last_stacks = lasts.items;
	branches->count = lasts.count;
}

void branches_free(struct branches *branches)
{
	free(branches->last_stacks);
	free(branches->ends);
	free(branches->ends_before);
}
