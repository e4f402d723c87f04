#include "analysis/diff_tree.h"

#include "analysis/diff_names.h"
#include "analysis/sites.h"

struct builder {
	struct diff_tree *tree;
	/* From a node and a name to the child. */
	struct hash_map children;
	/* From a thread's name to a bit for each side that has it. */
	struct hash_map thread_sides;
	/* What stands for the names that only one side has; 0 unless both have such. */
	uint32_t unmatched_name;
	diff_cost_visitor *visitor;
	void *context;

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

static void note_thread(void *context, const struct cost *cost)
{
	struct builder *builder = context;
	uint32_t name = interner_add_text(&builder->tree->names, cost->thread_name);

	hash_map_set(&builder->thread_sides, name,
		     hash_map_get(&builder->thread_sides, name) | 1 << builder->side);
}

/* Threads are called after their program's file, which two builds seldom share. */
static void match_threads(struct builder *builder, const struct selection *const sides[DIFF_SIDES])
{
	struct interner *names = &builder->tree->names;
	const char *unmatched[DIFF_SIDES] = { 0 };
	AUTO_FREE char *joined = NULL;

	for (builder->side = 0; builder->side < DIFF_SIDES; builder->side++)
		selection_visit(sides[builder->side], note_thread, builder);
	hash_map_for_each(entry, &builder->thread_sides) {
		for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
			if (entry->value == 1U << side)
				unmatched[side] = unmatched[side]
							  ? "[other threads]"
							  : interner_bytes(names, entry->key);
		}
	}
	if (!unmatched[DIFF_OLD] || !unmatched[DIFF_NEW])
		return;
	joined = must_format("%s → %s", unmatched[DIFF_OLD], unmatched[DIFF_NEW]);
	builder->unmatched_name = interner_add_text(names, joined);
}

static void add_cost(void *context, const struct cost *cost)
{
	struct builder *builder = context;
	uint32_t name = interner_add_text(&builder->tree->names, cost->thread_name);
	bool is_unmatched = builder->unmatched_name &&
			    hash_map_get(&builder->thread_sides, name) == 1U << builder->side;
	uint32_t thread =
		child_of(builder, 0, is_unmatched ? builder->unmatched_name : name, false);
	uint32_t node = node_of(builder, thread,
				cost->span ? stack_without_kernel(builder->catalog, cost->stack)
					   : cost->stack);

	builder->tree->nodes.items[node].amounts[builder->side] += cost_amount(cost);
	builder->visitor(builder->context, builder->side, node, cost);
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

void diff_tree_build(struct diff_tree *tree, const struct selection *const sides[DIFF_SIDES],
		     diff_cost_visitor *visitor, void *context)
{
	struct builder builder = { .tree = tree, .visitor = visitor, .context = context };
	double scale = diff_scale(sides);

	*tree = (struct diff_tree){ .view = sides[DIFF_OLD]->view, .scale = scale };
	tree->filter_text = interner_keep_text(&tree->names, sides[DIFF_OLD]->filter_text);
	match_threads(&builder, sides);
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
	hash_map_free(&builder.thread_sides);
	vector_free(&builder.chain);
}

void diff_tree_free(struct diff_tree *tree)
{
	vector_free(&tree->nodes);
	interner_free(&tree->names);
}
