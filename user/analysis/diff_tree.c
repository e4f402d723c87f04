#include "analysis/diff_tree.h"

#include "analysis/diff_names.h"

struct builder {
	struct diff_tree *tree;
	/* From a node and a name to the child. */
	struct hash_map children;

	enum diff_side side;
	const struct catalog *catalog;
	uint32_t *function_names;
	/* From a thread's node and a stack to the stack's node. */
	struct hash_map nodes_by_stack;
	VECTOR(uint32_t) chain;
};

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t name, bool is_kernel)
{
	struct diff_tree *tree = builder->tree;
	uint32_t child = hash_map_number(&builder->children, pair_key(parent, name));

	if (child == tree->nodes.count)
		vector_push(&tree->nodes,
			    (struct diff_node){ .parent = parent,
						.is_kernel = is_kernel,
						.name = interner_bytes(&tree->names, name) });
	return child;
}

static uint32_t node_of(struct builder *builder, uint32_t thread, uint32_t stack)
{
	const struct catalog *catalog = builder->catalog;
	uint32_t node = 0;

	for (; !stack_is_empty(stack) &&
	       !(node = hash_map_get(&builder->nodes_by_stack, pair_key(thread, stack)));
	     stack = stack_caller(catalog, stack))
		vector_push(&builder->chain, stack);
	if (!node)
		node = stack == CUT_NONE
			       ? thread
			       : child_of(builder, thread,
					  interner_add_text(&builder->tree->names, CUT_FRAME_NAME),
					  false);
	while (builder->chain.count) {
		const struct frame *frame;

		stack = builder->chain.items[--builder->chain.count];
		frame = stack_leaf(catalog, stack);
		node = child_of(builder, node, builder->function_names[frame->function],
				frame_is_kernel(frame));
		hash_map_set(&builder->nodes_by_stack, pair_key(thread, stack), node);
	}
	return node;
}

static void add_cost(void *context, const struct cost *cost)
{
	struct builder *builder = context;
	uint32_t name = interner_add_text(&builder->tree->names, cost->thread_name);
	uint32_t thread = child_of(builder, 0, name, false);
	uint32_t node = node_of(builder, thread, cost->stack);

	builder->tree->nodes.items[node].amounts[builder->side] += cost_amount(cost);
}

double diff_scale(const struct selection *const sides[DIFF_SIDES])
{
	double lengths[DIFF_SIDES];

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		lengths[side] = (double)(sides[side]->to - sides[side]->from);
		if (recording_saw_target_end(&sides[side]->timeline->totals.recording) ||
		    !lengths[side])
			return 1;
	}
	return lengths[DIFF_OLD] / lengths[DIFF_NEW];
}

void diff_tree_build(struct diff_tree *tree, const struct selection *const sides[DIFF_SIDES])
{
	struct builder builder = { .tree = tree };
	double scale = diff_scale(sides);

	*tree = (struct diff_tree){ .view = sides[DIFF_OLD]->view };
	vector_push(&tree->nodes, (struct diff_node){ .name = "all" });
	for (builder.side = 0; builder.side < DIFF_SIDES; builder.side++) {
		builder.catalog = sides[builder.side]->timeline->catalog;
		builder.function_names = diff_names_of_functions(&tree->names, sides, builder.side);
		selection_visit(sides[builder.side], add_cost, &builder);
		free(builder.function_names);
		hash_map_free(&builder.nodes_by_stack);
	}
	vector_for_each(node, &tree->nodes)
		node->amounts[DIFF_NEW] = (uint64_t)((double)node->amounts[DIFF_NEW] * scale);
	for (size_t number = tree->nodes.count - 1; number; number--) {
		const struct diff_node *node = &tree->nodes.items[number];

		for (enum diff_side side = 0; side < DIFF_SIDES; side++)
			tree->nodes.items[node->parent].amounts[side] += node->amounts[side];
	}
	hash_map_free(&builder.children);
	vector_free(&builder.chain);
}

void diff_tree_free(struct diff_tree *tree)
{
	vector_free(&tree->nodes);
	interner_free(&tree->names);
}
