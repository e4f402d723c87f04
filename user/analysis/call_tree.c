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
struct group {
	uint32_t function;
	size_t first;
	size_t count;
	uint64_t weight;
	uint64_t self;
	struct cursors next;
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

/* Returns the stack's own weight. */
static uint64_t add_callees(const struct profile *profile, struct cursors *cursors, uint32_t stack)
{
	const struct branches *branches = &profile->branches;
	uint32_t branch = branch_of(branches, stack);

	if (stack != branch_last(branches, branch)) {
		add_cursor(profile, cursors, stack + 1, profile->total[branch]);
		return 0;
	}
	for (uint32_t callee = profile->first_callee[branch]; callee;
	     callee = profile->next_callee[callee])
		add_cursor(profile, cursors, branch_first(branches, callee),
			   profile->total[callee]);
	return profile->self[branch];
}

static int compare_cursors(const void *left, const void *right)
{
	return COMPARE(((const struct cursor *)left)->function,
		       ((const struct cursor *)right)->function);
}

static int compare_groups(const void *left_pointer, const void *right_pointer)
{
	const struct group *left = left_pointer;
	const struct group *right = right_pointer;

	if (left->weight != right->weight)
		return COMPARE(right->weight, left->weight);
	return COMPARE(left->function, right->function);
}

/* Sums the group's own weight, and moves its cursors one frame on. */
static void advance(const struct builder *builder, struct group *group,
		    const struct cursor *cursors)
{
	const struct profile *profile = builder->profile;

	for (const struct cursor *cursor = cursors + group->first;
	     cursor < cursors + group->first + group->count; cursor++) {
		if (builder->options->direction == TOWARDS_CALLEES)
			group->self += add_callees(profile, &group->next, cursor->stack);
		else if (!stack_is_empty(cursor->stack))
			add_cursor(profile, &group->next,
				   stack_caller(profile->catalog, cursor->stack), cursor->weight);
	}
}

/* Frees the cursors before it goes deeper, so that each stack has one cursor at a time. */
static void add_level(struct builder *builder, struct cursors *cursors, uint32_t depth,
		      uint32_t forks)
{
	VECTOR(struct group) groups = { 0 };

	vector_sort(cursors, compare_cursors);
	vector_for_each(cursor, cursors) {
		if (!groups.count || vector_last(&groups)->function != cursor->function)
			vector_push(&groups, (struct group){ .function = cursor->function,
							     .first = cursor - cursors->items });
		vector_last(&groups)->count++;
		vector_last(&groups)->weight += cursor->weight;
	}
	vector_sort(&groups, compare_groups);
	while (groups.count && vector_last(&groups)->weight < builder->options->least_weight)
		groups.count--;
	vector_for_each(group, &groups)
		advance(builder, group, cursors->items);
	vector_free(cursors);
	forks += groups.count > 1;
	vector_for_each(group, &groups) {
		vector_push(&builder->tree, (struct call_node){ depth, forks, group->function,
								group->weight, group->self });
		if (depth + 1 < MIN(builder->options->depth, CALL_TREE_MAX_DEPTH))
			add_level(builder, &group->next, depth + 1, forks);
		vector_free(&group->next);
	}
	vector_free(&groups);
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
			add_cursor(profile, cursors, stack,
				   profile->total[branch_of(&profile->branches, stack)]);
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
		for (uint32_t branch = 0; branch < profile->branches.count; branch++)
			add_cursor(profile, &starts, branch_last(&profile->branches, branch),
				   profile->self[branch]);
	} else {
		add_callees(profile, &starts, CUT_NONE);
		for (uint32_t root = 0; root < STACK_ROOT_COUNT; root++)
			add_cursor(profile, &starts, root, profile->total[root]);
	}
	add_level(&builder, &starts, 0, 0);
	return builder.tree;
}
