/* Refuses an event handler that would use a token as if it were the expanded text. */
#include "script/runtime/state.h"

#define ADVICE "\n  keep it as a key or print it, and do this in a timer or in end"

struct walk {
	const struct plan *plan;
	/* The first such use. */
	const struct ir_node *found;
	/* Inside the library, the script's call that passed it a token. The library's strings have
	 * the tokens of all its callers, so they say nothing about any other call. */
	const struct ir_node *call;
	/* By function: the call, or the walk itself, for which it was last listed. */
	const void **listed_for;
	VECTOR(const struct ir_function *) waiting;
	/* The keys, by their types' addresses, that are ever stored as plain text. */
	struct hash_map plain_keys;
};

static bool has_token_operand(const struct plan *plan, const struct ir_node *node)
{
	for (uint32_t i = 0; i < node->count; i++) {
		if (plan_may_hold_token(plan, node->operands[i]))
			return true;
	}
	return false;
}

static bool is_empty_literal(const struct ir_node *node)
{
	return node->kind == IR_STRING && !*node->string;
}

static bool note_plain_keys(const struct ir_node *node, void *context)
{
	struct walk *walk = context;
	const struct ir_node *target = node->kind == IR_ASSIGN ? node->operands[0] : NULL;

	for (uint32_t i = 0; target && i < target->count; i++) {
		if (!plan_may_hold_token(walk->plan, target->operands[i]))
			hash_map_set(&walk->plain_keys, (uintptr_t)&target->variable->key_types[i],
				     1);
	}
	return false;
}

static bool seeks_other_kind_of_key(const struct walk *walk, const struct ir_variable *array,
				    struct ir_node *const *keys, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (keys[i] && plan_key_may_hold_token(walk->plan, array, i) &&
		    (!plan_may_hold_token(walk->plan, keys[i]) ||
		     hash_map_get(&walk->plain_keys, (uintptr_t)&array->key_types[i])))
			return true;
	}
	return false;
}

static bool sorts_tokens(const struct plan *plan, const struct ir_foreach *loop)
{
	if (!loop->direction)
		return false;
	if (loop->column)
		return plan_key_may_hold_token(plan, loop->array, loop->column - 1);
	return plan_value_may_hold_token(plan, loop->array);
}

static bool looks_inside(const struct walk *walk, const struct ir_node *node)
{
	switch (node->kind) {
	case IR_BINARY:
		return node->op >= OP_EQUAL && has_token_operand(walk->plan, node) &&
		       !is_empty_literal(node->operands[0]) && !is_empty_literal(node->operands[1]);
	case IR_MATCH:
		return has_token_operand(walk->plan, node);
	case IR_PRIMITIVE:
		return !builtin_of(node)->takes_tokens &&
		       builtin_of(node)->method != METHOD_QUEUED &&
		       has_token_operand(walk->plan, node);
	case IR_VARIABLE:
	case IR_CONTAINS:
	case IR_DELETE:
		return seeks_other_kind_of_key(walk, node->variable, node->operands, node->count);
	case IR_FOREACH:
		return sorts_tokens(walk->plan, node->foreach) ||
		       seeks_other_kind_of_key(walk, node->foreach->array, node->operands + 2,
					       node->count - 2);
	default:
		return false;
	}
}

static void visit(struct walk *walk, const struct ir_node *node);

static void follow_call(struct walk *walk, const struct ir_node *node)
{
	const struct ir_function *function = node->function;
	const struct ir_node *outer = walk->call;
	const void **listed_for = &walk->listed_for[function->index];

	if (!function->position.source->is_library) {
		if (!*listed_for)
			vector_push(&walk->waiting, function);
		*listed_for = walk;
		return;
	}
	walk->call = node->position.source->is_library ? outer : node;
	if (walk->call && *listed_for != walk->call && has_token_operand(walk->plan, node)) {
		*listed_for = walk->call;
		visit(walk, function->body.code);
	}
	walk->call = outer;
}

static void visit(struct walk *walk, const struct ir_node *node)
{
	const struct ir_node *blamed;

	if (!node || walk->found)
		return;
	blamed = node->position.source->is_library ? walk->call : node;
	if (blamed && looks_inside(walk, node))
		walk->found = blamed;
	if (node->kind == IR_CALL)
		follow_call(walk, node);
	for (uint32_t i = 0; i < node->count; i++) {
		const struct ir_node *operand = node->operands[i];

		/* Storing under either kind of key is safe, since equal texts are merged. */
		if (i || node->kind != IR_ASSIGN)
			visit(walk, operand);
		for (uint32_t key = 0; !i && node->kind == IR_ASSIGN && key < operand->count; key++)
			visit(walk, operand->operands[key]);
	}
}

int check_late_text(const struct plan *plan, struct error *err)
{
	const struct runtime_options *options = plan->options;
	const struct ir_program *program = options->program;
	struct walk walk = { plan, .listed_for = must_calloc(program->functions.count + 1,
							     sizeof(void *)) };

	ir_find_in_program(program, note_plain_keys, &walk);
	vector_for_each(handler, &program->handlers) {
		if (options->is_event(*handler))
			visit(&walk, (*handler)->body.code);
	}
	while (walk.waiting.count)
		visit(&walk, walk.waiting.items[--walk.waiting.count]->body.code);
	free(walk.listed_for);
	vector_free(&walk.waiting);
	hash_map_free(&walk.plain_keys);
	if (!walk.found)
		return 0;
	return diagnostic_set(err, walk.found->position,
			      "an event handler cannot look inside a date, a symbol or a stack, "
			      "whose text is made later" ADVICE);
}
