#include "export/flame_tree.h"

struct grower {
	struct flame_tree *tree;
	/* Those of the last cost. */
	const char *thread_name;
	uint32_t thread_node;
};

static void add_cost(void *context, const struct cost *cost)
{
	struct grower *grower = context;
	struct flame_tree *tree = grower->tree;
	uint32_t node;

	if (grower->thread_name != cost->thread_name)
		grower->thread_node = stack_table_push_name(&tree->table, 0, cost->thread_name);
	grower->thread_name = cost->thread_name;
	node = stack_table_push_cost(&tree->table, grower->thread_node, cost);
	vector_extend_to(&tree->nodes, tree->table.nodes.count);
	tree->nodes.items[node].now.self += cost->weight;
}

static int compare_frames(const void *left_frame, const void *right_frame, void *table)
{
	const struct table_function *left = stack_table_function(table, *(uint32_t *)left_frame);
	const struct table_function *right = stack_table_function(table, *(uint32_t *)right_frame);
	int order = strcmp(left->name, right->name);

	return order ? order : COMPARE(left->is_kernel, right->is_kernel);
}

/* Sorts the frames rather than the nodes, which are many more. */
static void link_in_order(struct flame_tree *tree)
{
	struct stack_table *table = &tree->table;
	AUTO_FREE uint32_t *frames = must_calloc(table->frames.count, sizeof(*frames));
	AUTO_FREE uint32_t *first_with_frame = must_calloc(table->frames.count, sizeof(uint32_t));
	AUTO_FREE uint32_t *next_with_frame = must_calloc(table->nodes.count, sizeof(uint32_t));

	for (uint32_t frame = 1; frame < table->frames.count; frame++)
		frames[frame] = frame;
	qsort_r(frames + 1, table->frames.count - 1, sizeof(*frames), compare_frames, table);
	for (uint32_t node = 1; node < table->nodes.count; node++) {
		next_with_frame[node] = first_with_frame[table->nodes.items[node].frame];
		first_with_frame[table->nodes.items[node].frame] = node;
	}
	for (size_t rank = table->frames.count - 1; rank > 0; rank--) {
		for (uint32_t node = first_with_frame[frames[rank]]; node;
		     node = next_with_frame[node]) {
			struct flame_node *caller =
				&tree->nodes.items[table->nodes.items[node].caller];

			tree->nodes.items[node].next_sibling = caller->first_callee;
			caller->first_callee = node;
		}
	}
}

static void add_up(struct flame_tree *tree)
{
	for (size_t number = tree->nodes.count - 1; number > 0; number--) {
		struct flame_node *node = &tree->nodes.items[number];
		struct flame_node *caller =
			&tree->nodes.items[tree->table.nodes.items[number].caller];

		node->now.total += node->now.self;
		node->before.total += node->before.self;
		caller->now.total += node->now.total;
		caller->before.total += node->before.total;
	}
}

void flame_tree_init(struct flame_tree *tree, const struct selection *selection,
		     const struct export_options *options)
{
	size_t thread_count = selection->timeline->threads.count;
	struct grower grower = { .tree = tree };

	*tree = (struct flame_tree){ 0 };
	stack_table_init(&tree->table, selection->timeline, STACKS_BY_NAME, options->with_wakers);
	vector_extend_to(&tree->nodes, 1);
	for (uint32_t thread = 1; thread < thread_count; thread++) {
		export_progress(options, thread - 1, thread_count);
		selection_visit_thread(selection, thread, add_cost, &grower);
	}
	add_up(tree);
	link_in_order(tree);
}

void flame_tree_init_difference(struct flame_tree *tree, const struct diff_tree *difference)
{
	AUTO_FREE uint32_t *numbers = must_calloc(difference->nodes.count, sizeof(*numbers));

	*tree = (struct flame_tree){ 0 };
	stack_table_init(&tree->table, NULL, STACKS_BY_NAME, false);
	vector_extend_to(&tree->nodes, 1);
	for (size_t index = 1; index < difference->nodes.count; index++) {
		const struct diff_node *given = &difference->nodes.items[index];
		uint32_t frame =
			stack_table_named_frame(&tree->table, given->name, given->is_kernel);
		uint32_t caller = numbers[given->parent];

		numbers[index] = stack_table_push_frame(&tree->table, caller, frame);
		vector_extend_to(&tree->nodes, tree->table.nodes.count);
		tree->nodes.items[numbers[index]].now.self += given->ns[DIFF_NEW];
		tree->nodes.items[numbers[index]].before.self += given->ns[DIFF_OLD];
		if (!caller)
			continue;
		tree->nodes.items[caller].now.self -= given->ns[DIFF_NEW];
		tree->nodes.items[caller].before.self -= given->ns[DIFF_OLD];
	}
	add_up(tree);
	link_in_order(tree);
}

void flame_tree_free(struct flame_tree *tree)
{
	stack_table_free(&tree->table);
	vector_free(&tree->nodes);
}

uint32_t flame_tree_next(const struct flame_tree *tree, uint32_t node, bool enter, size_t *depth)
{
	if (enter && tree->nodes.items[node].first_callee) {
		++*depth;
		return tree->nodes.items[node].first_callee;
	}
	for (; node && !tree->nodes.items[node].next_sibling; --*depth)
		node = tree->table.nodes.items[node].caller;
	return tree->nodes.items[node].next_sibling;
}
