#include "capture/stack_tree.h"

void stack_tree_init(struct stack_tree *tree, uint32_t roots)
{
	*tree = (struct stack_tree){ 0 };
	vector_extend_to(&tree->starts, 1);
	while (tree->count < roots)
		vector_push(tree, STARTS_CHAIN);
}

void stack_tree_free(struct stack_tree *tree)
{
	vector_free(&tree->starts);
	hash_map_free(&tree->numbers_of_starts);
	vector_free(tree);
}

uint32_t stack_tree_add(struct stack_tree *tree, uint32_t caller, uint32_t frame)
{
	uint32_t added = tree->count;
	uint32_t known;

	if (caller + 1 == added) {
		vector_push(tree, frame);
		return added;
	}
	if (tree->items[caller + 1] == frame)
		return caller + 1;
	known = hash_map_get(&tree->numbers_of_starts, pair_key(caller, frame));
	if (known)
		return known;
	hash_map_set(&tree->numbers_of_starts, pair_key(caller, frame), added);
	vector_push(tree, STARTS_CHAIN + tree->starts.count);
	vector_push(&tree->starts, (struct chain_start){ caller, frame });
	return added;
}
