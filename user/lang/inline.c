#include "lang/passes.h"

struct use_count {
	const struct ir_variable *parameter;
	size_t count;
};

/* The expression that is all of a library function's body, or NULL. */
static const struct ir_node *whole_body(const struct ir_function *function)
{
	const struct ir_node *node = function->body.code;

	if (!source_is_built_in(function->position.source) || node->count != 1 ||
	    function->body.locals.count != function->parameter_count)
		return NULL;
	node = node->operands[0];
	if (node->kind == IR_RETURN)
		return node->operands[0];
	return node->kind < IR_BLOCK && node->kind != IR_IF && !node->type && !function->result
		       ? node
		       : NULL;
}

static bool count_use(const struct ir_node *node, void *context)
{
	struct use_count *uses = context;

	uses->count += node->kind == IR_VARIABLE && node->variable == uses->parameter;
	return node->kind == IR_ASSIGN;
}

static bool is_trivial(const struct ir_node *node)
{
	return node->kind == IR_NUMBER || node->kind == IR_STRING || node->kind == IR_CONTEXT ||
	       (node->kind == IR_VARIABLE && !node->variable->is_global);
}

static bool can_substitute(const struct ir_node *call, const struct ir_node *body)
{
	for (uint32_t index = 0; index < call->count; index++) {
		struct use_count uses = { call->function->body.locals.items[index], 0 };

		if (ir_find(body, count_use, &uses) || has_effects(call->operands[index]) ||
		    (uses.count != 1 && !is_trivial(call->operands[index])))
			return false;
	}
	return true;
}

/* The library has no one-line function that calls itself, so this terminates. */
static void inline_calls(struct compiler *compiler, struct ir_node *node)
{
	const struct ir_node *body;

	while (node->kind == IR_CALL && (body = whole_body(node->function)) &&
	       can_substitute(node, body))
		*node = *build_copy(compiler, body, node, &node->position);
	for (uint32_t index = 0; index < node->count; index++)
		if (node->operands[index])
			inline_calls(compiler, node->operands[index]);
}

void inline_library_calls(struct compiler *compiler)
{
	vector_for_each(function, &compiler->program->functions)
		inline_calls(compiler, (*function)->body.code);
	vector_for_each(instance, &compiler->instances)
		inline_calls(compiler, (*instance)->ir.body.code);
}
