/* Nodes are made only as they are needed. Each stands for a set of stacks with the same functions,
 * and the level below it for those stacks moved one frame on. */
#include "analysis/call_tree.h"

struct cursor {
	uint32_t function;
	uint32_t stack;
	uint64_t weight;
};

struct cursors {
	struct cursor *items;
	size_t count;
	size_t capacity;
};

/* The cursors of one function. */
struct branch {
	const struct cursor *first;
	size_t count;
	uint64_t weight;
};

struct builder {
	const struct profile *profile;
	const struct call_tree_options *options;
	struct call_tree tree;
};

static void add_cursor(const struct profile *profile, struct cursors *cursors, uint32_t stack,
		       uint64_t weight)
{
	if (weight && stack != CUT_NONE)
		vector_push(cursors,
			    (struct cursor){ profile_function(profile, stack), stack, weight });
}

static void add_callees(const struct profile *profile, struct cursors *cursors, uint32_t stack)
{
	for (uint32_t callee = profile->first_callee[stack]; callee;
	     callee = profile->next_callee[callee])
		add_cursor(profile, cursors, callee, profile->total[callee]);
}

static int compare_cursors(const void *left, const void *right)
{
	return COMPARE(((const struct cursor *)left)->function,
		       ((const struct cursor *)right)->function);
}

static int compare_branches(const void *left_pointer, const void *right_pointer)
{
	const struct branch *left = left_pointer;
	const struct branch *right = right_pointer;

	if (left->weight != right->weight)
		return COMPARE(right->weight, left->weight);
	return compare_cursors(left->first, right->first);
}

static void add_level(struct builder *builder, struct cursors *cursors, uint32_t depth,
		      uint32_t forks);

static void add_branch(struct builder *builder, const struct branch *branch, uint32_t depth,
		       uint32_t forks)
{
	const struct profile *profile = builder->profile;
	struct call_node node = { depth, forks, branch->first->function, branch->weight, 0 };
	struct cursors next = { 0 };

	for (const struct cursor *cursor = branch->first; cursor < branch->first + branch->count;
	     cursor++) {
		if (builder->options->direction == TOWARDS_CALLEES) {
			node.self += profile->self[cursor->stack];
			add_callees(profile, &next, cursor->stack);
		} else if (!stack_is_empty(cursor->stack)) {
			add_cursor(profile, &next, stack_caller(profile->catalog, cursor->stack),
				   cursor->weight);
		}
	}
	vector_push(&builder->tree, node);
	if (depth + 1 < LESSER(builder->options->depth, CALL_TREE_MAX_DEPTH))
		add_level(builder, &next, depth + 1, forks);
	vector_free(&next);
}

static void add_level(struct builder *builder, struct cursors *cursors, uint32_t depth,
		      uint32_t forks)
{
	VECTOR(struct branch) branches = { 0 };

	vector_sort(cursors, compare_cursors);
	vector_for_each(cursor, cursors) {
		if (!branches.count || vector_last(&branches)->first->function != cursor->function)
			vector_push(&branches, (struct branch){ .first = cursor });
		vector_last(&branches)->count++;
		vector_last(&branches)->weight += cursor->weight;
	}
	vector_sort(&branches, compare_branches);
	while (branches.count && vector_last(&branches)->weight < builder->options->least_weight)
		branches.count--;
	vector_for_each(branch, &branches)
		add_branch(builder, branch, depth, forks + (branches.count > 1));
	vector_free(&branches);
}

static void add_outermost_calls(const struct profile *profile, const bool *functions,
				struct cursors *cursors)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE bool *is_inside = must_calloc(catalog->stacks.count, sizeof(*is_inside));

	for (uint32_t stack = STACK_ROOT_COUNT; stack < catalog->stacks.count; stack++) {
		is_inside[stack] = is_inside[stack_caller(catalog, stack)];
		if (!is_inside[stack] && functions[profile_function(profile, stack)]) {
			is_inside[stack] = true;
			add_cursor(profile, cursors, stack, profile->total[stack]);
		}
	}
}

struct call_tree call_tree_build(const struct profile *profile,
				 const struct call_tree_options *options)
{
	struct builder builder = { .profile = profile, .options = options };
	struct cursors starts = { 0 };

	if (options->start_functions) {
		add_outermost_calls(profile, options->start_functions, &starts);
	} else if (options->direction == TOWARDS_CALLERS) {
		for (uint32_t stack = 0; stack < profile->catalog->stacks.count; stack++)
			add_cursor(profile, &starts, stack, profile->self[stack]);
	} else {
		add_callees(profile, &starts, CUT_NONE);
		for (uint32_t root = 0; root < STACK_ROOT_COUNT; root++)
			add_cursor(profile, &starts, root, profile->total[root]);
	}
	add_level(&builder, &starts, 0, 0);
	vector_free(&starts);
	return builder.tree;
}
