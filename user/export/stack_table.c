#include "export/stack_table.h"

#include "base/text.h"

void stack_table_init(struct stack_table *table, const struct timeline *timeline,
		      enum stack_detail detail, bool with_wakers)
{
	*table = (struct stack_table){ .timeline = timeline,
				       .detail = detail,
				       .with_wakers = with_wakers };
	stack_tree_init(&table->nodes, 1);
	vector_extend_to(&table->frames, 1);
	vector_extend_to(&table->functions, 1);
	vector_extend_to(&table->modules, 1);
	if (!timeline)
		return;
	vector_extend_to(&table->frames_of_frames, timeline->catalog->frames.count);
	vector_extend_to(&table->nodes_of_stacks, timeline->catalog->stacks.count);
}

void stack_table_free(struct stack_table *table)
{
	stack_tree_free(&table->nodes);
	vector_free(&table->frames);
	vector_free(&table->functions);
	vector_free(&table->modules);
	interner_free(&table->names);
	hash_map_free(&table->function_numbers);
	vector_free(&table->whole_frames);
	vector_free(&table->nodes_of_stacks);
	hash_map_free(&table->nodes_of_wakers);
	vector_free(&table->frames_of_frames);
	hash_map_free(&table->module_numbers);
	vector_free(&table->path);
}

static uint32_t add_function(struct stack_table *table, struct table_function function)
{
	uint32_t name = interner_add_text(&table->names, function.name);
	uint64_t key = pair_key(function.module << 1 | function.is_kernel, name);
	uint32_t number = hash_map_number(&table->function_numbers, key);

	function.name = interner_bytes(&table->names, name);
	if (number == table->functions.count)
		vector_push(&table->functions, function);
	if (!table->functions.items[number].file)
		table->functions.items[number].file = function.file;
	return number;
}

static uint32_t add_frame(struct stack_table *table, uint32_t function,
			  const struct frame *location)
{
	vector_push(&table->frames, (struct table_frame){ function, location });
	return table->frames.count - 1;
}

static uint32_t whole_frame(struct stack_table *table, uint32_t function)
{
	vector_extend_to(&table->whole_frames, function + 1);
	if (!table->whole_frames.items[function])
		table->whole_frames.items[function] = add_frame(table, function, NULL);
	return table->whole_frames.items[function];
}

uint32_t stack_table_named_frame(struct stack_table *table, const char *name, bool is_kernel)
{
	struct table_function function = { .name = text_or_unnamed(name), .is_kernel = is_kernel };

	return whole_frame(table, add_function(table, function));
}

static uint32_t module_number(struct stack_table *table, uint32_t module)
{
	const struct module *facts = &table->timeline->catalog->modules.items[module];
	uint32_t number;

	if (table->detail == STACKS_BY_NAME || !facts->path || !*facts->path)
		return 0;
	number = hash_map_number(&table->module_numbers, module);
	if (number == table->modules.count)
		vector_push(&table->modules, facts);
	return number;
}

static uint32_t leaf_frame(struct stack_table *table, uint32_t stack)
{
	const struct catalog *catalog = table->timeline->catalog;
	uint32_t *number = &table->frames_of_frames.items[stack_frame(catalog, stack)];
	const struct frame *frame;
	struct table_function facts;
	uint32_t function;

	if (*number)
		return *number;
	frame = stack_leaf(catalog, stack);
	facts = (struct table_function){
		.name = frame_name(catalog, frame),
		.file = frame->file,
		.module = module_number(table, frame->module),
		.is_kernel = frame_is_kernel(frame),
	};
	function = add_function(table, facts);
	*number = facts.module ? add_frame(table, function, frame) : whole_frame(table, function);
	return *number;
}

uint32_t stack_table_push_frame(struct stack_table *table, uint32_t caller, uint32_t frame)
{
	return stack_tree_add(&table->nodes, caller, frame);
}

uint32_t stack_table_push_name(struct stack_table *table, uint32_t caller, const char *name)
{
	return stack_table_push_frame(table, caller, stack_table_named_frame(table, name, false));
}

uint32_t stack_table_add_stack(struct stack_table *table, uint32_t stack)
{
	uint32_t *known = table->nodes_of_stacks.items;
	uint32_t node;

	if (stack == CUT_NONE && !table->keeps_empty_stacks)
		return stack_table_push_name(table, table->root, "[no stack]");
	table->path.count = 0;
	for (; !known[stack] && !stack_is_empty(stack);
	     stack = stack_caller(table->timeline->catalog, stack))
		vector_push(&table->path, stack);
	if (!known[stack] && stack != CUT_NONE)
		known[stack] = stack_table_push_name(table, table->root, CUT_FRAME_NAME);
	node = stack == CUT_NONE ? table->root : known[stack];
	while (table->path.count) {
		stack = table->path.items[--table->path.count];
		node = known[stack] = stack_table_push_frame(table, node, leaf_frame(table, stack));
	}
	return node;
}

/* In this order an inlined frame would seem to be its callee's, so these have no address. */
static uint32_t push_waker_stack(struct stack_table *table, uint32_t base, uint32_t waker_stack)
{
	uint32_t node = hash_map_get(&table->nodes_of_wakers, pair_key(base, waker_stack));
	uint32_t stack = waker_stack;

	if (node)
		return node;
	node = stack_table_push_name(table, base, "--");
	for (; !stack_is_empty(stack); stack = stack_caller(table->timeline->catalog, stack)) {
		uint32_t frame = leaf_frame(table, stack);

		frame = whole_frame(table, table->frames.items[frame].function);
		node = stack_table_push_frame(table, node, frame);
	}
	if (stack != CUT_NONE)
		node = stack_table_push_name(table, node, CUT_FRAME_NAME);
	hash_map_set(&table->nodes_of_wakers, pair_key(base, waker_stack), node);
	return node;
}

uint32_t stack_table_add_cost(struct stack_table *table, const struct cost *cost)
{
	uint32_t node = stack_table_add_stack(table, cost->stack);
	const char *waker = table->with_wakers && cost->span
				    ? span_waker_name(table->timeline, cost->span)
				    : NULL;

	if (!waker)
		return node;
	node = push_waker_stack(table, node, cost->span->waker_stack);
	return stack_table_push_name(table, node, waker);
}

const uint32_t *stack_table_path(struct stack_table *table, uint32_t node, size_t *count)
{
	size_t depth = 0;

	for (uint32_t at = node; at; at = stack_table_caller(table, at))
		depth++;
	*count = depth;
	vector_reserve(&table->path, depth);
	for (; node; node = stack_table_caller(table, node))
		table->path.items[--depth] = stack_table_frame(table, node);
	return table->path.items;
}
