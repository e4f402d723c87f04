/* Threads of different names mostly have the same stacks. So the stacks are merged and put in order
 * once, and each thread name then takes the nodes that it has weight in. */
#include "export/flame_tree.h"

#include "analysis/branches.h"

struct ranked_branch {
	uint32_t caller_rank;
	struct flame_branch branch;
};

/* The table's branches in the order of a flame tree's. */
struct ranking {
	struct branches branches;
	/* By branch. */
	uint32_t *ranks;
	/* By rank. */
	struct ranked_branch *ranked;
	/* A bit for each rank: whether the thread name in hand has it. */
	uint64_t *is_used;
	size_t count;
};

struct named_costs {
	uint32_t frame;
	/* By node. */
	struct hash_map weights;
};

struct collector {
	struct stack_table *table;
	VECTOR(struct named_costs) names;
	/* From a name's address to its index in `names`, plus 1. */
	struct hash_map numbers;
};

static void collect_cost(void *context, const struct cost *cost)
{
	struct collector *collector = context;
	uint64_t number = hash_map_number(&collector->numbers, (uintptr_t)cost->thread_name);
	uint32_t node = stack_table_add_cost(collector->table, cost);

	if (number > collector->names.count) {
		uint32_t frame =
			stack_table_named_frame(collector->table, cost->thread_name, false);

		vector_push(&collector->names, (struct named_costs){ .frame = frame });
	}
	hash_map_add(&collector->names.items[number - 1].weights, node, cost->weight);
}

static int compare_frames(const struct stack_table *table, uint32_t left_frame,
			  uint32_t right_frame)
{
	const struct table_function *left = stack_table_function(table, left_frame);
	const struct table_function *right = stack_table_function(table, right_frame);
	int order = strcmp(left->name, right->name);

	return order ? order : COMPARE(left->is_kernel, right->is_kernel);
}

static int compare_names(const void *left, const void *right, void *table)
{
	return compare_frames(table, ((const struct named_costs *)left)->frame,
			      ((const struct named_costs *)right)->frame);
}

struct sibling {
	uint32_t caller;
	uint32_t frame;
	uint32_t branch;
};

static int compare_siblings(const void *left_pointer, const void *right_pointer, void *table)
{
	const struct sibling *left = left_pointer;
	const struct sibling *right = right_pointer;

	if (left->caller != right->caller)
		return COMPARE(left->caller, right->caller);
	return compare_frames(table, left->frame, right->frame);
}

static void rank_branch(struct ranking *ranking, const struct sibling *sibling, uint32_t rank)
{
	uint32_t first = branch_first(&ranking->branches, sibling->branch);
	uint32_t caller_rank = ranking->ranks[sibling->caller];
	const struct flame_branch *caller = &ranking->ranked[caller_rank].branch;

	ranking->ranks[sibling->branch] = rank;
	ranking->ranked[rank].caller_rank = caller_rank;
	ranking->ranked[rank].branch = (struct flame_branch){
		.frame = sibling->frame,
		.depth = caller->depth + caller->length,
		.node = first,
		.length = branch_last(&ranking->branches, sibling->branch) - first + 1,
	};
}

/* Takes over the branches, which must be finished. Sorted by caller, each comes after its caller
 * and its earlier siblings. Its rank is the first that those have not taken. */
static struct ranking rank_branches(struct stack_table *table, const struct branches *branches)
{
	size_t count = branches->count;
	AUTO_FREE struct sibling *order = must_calloc(count, sizeof(*order));
	AUTO_FREE uint32_t *descendants = must_calloc(count, sizeof(*descendants));
	AUTO_FREE uint32_t *taken = must_calloc(count, sizeof(*taken));
	struct ranking ranking = {
		.branches = *branches,
		.ranks = must_calloc(count, sizeof(*ranking.ranks)),
		.ranked = must_calloc(count, sizeof(*ranking.ranked)),
		.is_used = must_calloc(count / 64 + 1, sizeof(*ranking.is_used)),
		.count = count,
	};

	for (uint32_t branch = count - 1; branch > 0; branch--) {
		order[branch] =
			(struct sibling){ branch_caller(branches, branch),
					  stack_table_frame(table, branch_first(branches, branch)),
					  branch };
		descendants[order[branch].caller] += descendants[branch] + 1;
	}
	qsort_r(order + 1, count - 1, sizeof(*order), compare_siblings, table);
	ranking.ranked[0].branch.length = 1;
	for (const struct sibling *next = order + 1; next < order + count; next++) {
		rank_branch(&ranking, next, ranking.ranks[next->caller] + 1 + taken[next->caller]);
		taken[next->caller] += descendants[next->branch] + 1;
	}
	return ranking;
}

static uint32_t rank_of(const struct ranking *ranking, uint32_t node)
{
	return ranking->ranks[branch_of(&ranking->branches, node)];
}

static void ranking_free(struct ranking *ranking)
{
	branches_free(&ranking->branches);
	free(ranking->ranks);
	free(ranking->ranked);
	free(ranking->is_used);
}

static void weigh(struct ranking *ranking, const struct named_costs *name)
{
	hash_map_for_each(entry, &name->weights) {
		uint32_t rank = rank_of(ranking, entry->key);

		ranking->ranked[rank].branch.weights.self += entry->value;
		ranking->is_used[rank / 64] |= 1ULL << rank % 64;
	}
	/* Callees first, which marks their callers before those are reached. */
	for (size_t word = ranking->count / 64 + 1; word--;) {
		uint64_t done = 0;

		while (ranking->is_used[word] != done) {
			int bit = 63 - __builtin_clzll(ranking->is_used[word] & ~done);
			struct ranked_branch *ranked = &ranking->ranked[word * 64 + bit];
			uint32_t caller = ranked->caller_rank;

			done |= 1ULL << bit;
			ranked->branch.weights.total += ranked->branch.weights.self;
			if (!ranked->branch.depth)
				continue;
			ranking->ranked[caller].branch.weights.total +=
				ranked->branch.weights.total;
			ranking->is_used[caller / 64] |= 1ULL << caller % 64;
		}
	}
}

/* The table's root becomes the name's node. Leaves the ranking without weights or marks. */
static void add_name(struct flame_tree *tree, struct ranking *ranking,
		     const struct named_costs *name)
{
	weigh(ranking, name);
	ranking->ranked[0].branch.frame = name->frame;
	tree->branches.items[0].weights.total += ranking->ranked[0].branch.weights.total;
	for (size_t word = 0; word <= ranking->count / 64; word++) {
		for (uint64_t *bits = &ranking->is_used[word]; *bits; *bits &= *bits - 1) {
			struct flame_branch *branch =
				&ranking->ranked[word * 64 + __builtin_ctzll(*bits)].branch;

			vector_push(&tree->branches, *branch);
			vector_last(&tree->branches)->depth++;
			branch->weights = (struct flame_weights){ 0 };
		}
	}
}

void flame_tree_init(struct flame_tree *tree, const struct selection *selection,
		     const struct export_options *options)
{
	size_t thread_count = selection->timeline->threads.count;
	struct collector collector = { .table = &tree->table };
	struct branches branches;
	struct ranking ranking;

	*tree = (struct flame_tree){ 0 };
	stack_table_init(&tree->table, selection->timeline, STACKS_BY_NAME, options->with_wakers);
	tree->table.keeps_empty_stacks = true;
	for (uint32_t thread = 1; thread < thread_count; thread++) {
		export_progress(options, thread - 1, 2 * thread_count);
		selection_visit_thread(selection, thread, collect_cost, &collector);
	}
	vector_sort_with(&collector.names, compare_names, &tree->table);
	branches_init(&branches, &tree->table.nodes);
	branches_end_at(&branches, 0);
	vector_for_each(name, &collector.names) {
		hash_map_for_each(entry, &name->weights)
			branches_end_at(&branches, entry->key);
	}
	branches_finish(&branches);
	ranking = rank_branches(&tree->table, &branches);
	vector_push(&tree->branches, (struct flame_branch){ .length = 1 });
	vector_for_each(name, &collector.names) {
		add_name(tree, &ranking, name);
		hash_map_free(&name->weights);
	}
	ranking_free(&ranking);
	vector_free(&collector.names);
	hash_map_free(&collector.numbers);
}

static void add_total(struct flame_weights *weights, struct flame_weights *caller, uint64_t total)
{
	weights->self += total;
	weights->total += total;
	if (caller != weights)
		caller->self -= total;
}

void flame_tree_init_difference(struct flame_tree *tree, const struct diff_tree *difference)
{
	AUTO_FREE uint32_t *numbers = must_calloc(difference->nodes.count, sizeof(*numbers));
	const struct diff_node *given = difference->nodes.items;
	struct branches branches;
	struct ranking ranking;

	*tree = (struct flame_tree){ 0 };
	stack_table_init(&tree->table, NULL, STACKS_BY_NAME, false);
	for (size_t index = 1; index < difference->nodes.count; index++) {
		uint32_t frame = stack_table_named_frame(&tree->table, given[index].name,
							 given[index].is_kernel);

		numbers[index] =
			stack_table_push_frame(&tree->table, numbers[given[index].parent], frame);
	}
	branches_init(&branches, &tree->table.nodes);
	for (uint32_t node = 0; node < tree->table.nodes.count; node++)
		branches_end_at(&branches, node);
	branches_finish(&branches);
	ranking = rank_branches(&tree->table, &branches);
	vector_extend_to(&tree->before, ranking.count);
	for (size_t rank = 0; rank < ranking.count; rank++)
		vector_push(&tree->branches, ranking.ranked[rank].branch);
	for (size_t index = 0; index < difference->nodes.count; index++) {
		uint32_t rank = rank_of(&ranking, numbers[index]);
		uint32_t caller = ranking.ranked[rank].caller_rank;

		add_total(&tree->branches.items[rank].weights,
			  &tree->branches.items[caller].weights, given[index].amounts[DIFF_NEW]);
		add_total(&tree->before.items[rank], &tree->before.items[caller],
			  given[index].amounts[DIFF_OLD]);
	}
	vector_extend_to(&tree->widths, ranking.count);
	for (size_t rank = ranking.count; rank--;) {
		const struct flame_weights *after = &tree->branches.items[rank].weights;

		tree->widths.items[rank] +=
			after->total ? after->self : tree->before.items[rank].self;
		if (rank)
			tree->widths.items[ranking.ranked[rank].caller_rank] +=
				tree->widths.items[rank];
	}
	ranking_free(&ranking);
}

void flame_tree_free(struct flame_tree *tree)
{
	stack_table_free(&tree->table);
	vector_free(&tree->branches);
	vector_free(&tree->before);
	vector_free(&tree->widths);
}
