/* Dead code is removed before types are checked, so that an alias can define variables which not
 * every kernel can supply. Code that may exist for the error it raises stays: anything in a `try`,
 * and a script's own divisions, loops and bare calls. */
#include "lang/passes.h"

struct sweep {
	struct compiler *compiler;
	size_t try_depth;
	bool has_changed;
};

static bool may_divide_by_zero(const struct ir_node *node)
{
	const struct ir_node *divisor = node->operands[1];

	return (node->op == OP_DIVIDE || node->op == OP_REMAINDER) &&
	       !node->position.source->is_library &&
	       (divisor->kind != IR_NUMBER || !divisor->number);
}

/* The context says whether a change to a local counts. */
static bool is_effect(const struct ir_node *node, void *counts_locals)
{
	switch (node->kind) {
	case IR_ASSIGN:
		return counts_locals || node->operands[0]->variable->is_global ||
		       may_divide_by_zero(node);
	case IR_BINARY:
		return may_divide_by_zero(node);
	case IR_DELETE:
		return node->variable->is_global;
	case IR_TRY:
		return node->variable && node->variable->is_global;
	case IR_CALL:
		return function_of(node->function)->has_effects;
	case IR_PRIMITIVE:
		return !node->primitive->is_pure;
	case IR_FORMAT:
		return node->type == TYPE_NONE;
	case IR_MATCH:
		return true;
	case IR_LOOP:
	case IR_FOREACH:
		return !node->position.source->is_library;
	default:
		return false;
	}
}

bool has_effects(const struct ir_node *expression)
{
	return ir_find(expression, is_effect, &(bool){ true });
}

static void find_functions_with_effects(struct compiler *compiler)
{
	bool has_changed;

	do {
		has_changed = false;
		/* Callees mostly come after their callers. */
		for (size_t index = compiler->functions.count; index--;) {
			struct function *function = compiler->functions.items[index];

			if (!function->has_effects &&
			    ir_find(function->ir.body.code, is_effect, NULL))
				has_changed = function->has_effects = true;
		}
	} while (has_changed);
}

static void mark_reads(const struct ir_node *node, bool is_statement, uint32_t visit)
{
	uint32_t first = 0;

	if (!node)
		return;
	if (node->kind == IR_VARIABLE)
		variable_of(node->variable)->visit = visit;
	if (node->kind == IR_ASSIGN && !node->operands[0]->count)
		first = node->op == OP_SET || (is_statement && !may_divide_by_zero(node));
	for (uint32_t index = first; index < node->count; index++)
		mark_reads(node->operands[index], is_statement_slot(node, index, is_statement),
			   visit);
}

static bool is_unread(const struct sweep *sweep, const struct ir_variable *variable)
{
	return !variable->is_global && variable_of(variable)->visit != sweep->compiler->visit;
}

static bool is_empty(const struct ir_node *node)
{
	return !node || (node->kind == IR_BLOCK && !node->count);
}

static struct ir_node *nothing(struct sweep *sweep, const struct ir_node *replaced)
{
	sweep->has_changed = true;
	return build(sweep->compiler, IR_BLOCK, replaced->position, NO_NODES);
}

static bool can_drop(const struct sweep *sweep, const struct ir_node *value)
{
	return !has_effects(value) && (!sweep->try_depth || find_unresolved(value));
}

static void warn_unread(struct compiler *compiler, const struct ir_node *target)
{
	struct nearest nearest = { .wanted = target->variable->name };

	if (!compiler_would_warn(compiler, target->position) ||
	    uses_of(variable_of(target->variable))->is_read)
		return;
	suggest_globals(compiler, &nearest);
	compiler_warn(compiler, target->position,
		      "%s is local and never read, so this does nothing%s", nearest.wanted,
		      compiler_suggestion(compiler, &nearest));
}

static struct ir_node *without_dead_code(struct sweep *sweep, struct ir_node *node,
					 bool is_statement)
{
	uint32_t kept = 0;

	if (!node)
		return NULL;
	sweep->try_depth += node->kind == IR_TRY;
	for (uint32_t index = 0; index < node->count; index++) {
		struct ir_node *operand = without_dead_code(
			sweep, node->operands[index], is_statement_slot(node, index, is_statement));

		if (node->kind != IR_BLOCK || !is_empty(operand))
			node->operands[kept++] = operand;
	}
	sweep->try_depth -= node->kind == IR_TRY;
	node->count = kept;
	if (node->kind == IR_ASSIGN && is_unread(sweep, node->operands[0]->variable)) {
		sweep->has_changed = true;
		if (!is_statement || !can_drop(sweep, node->operands[1]))
			return node->operands[1];
		warn_unread(sweep->compiler, node->operands[0]);
		return nothing(sweep, node);
	}
	if (!is_statement)
		return node;
	if (node->kind == IR_NUMBER || node->kind == IR_STRING ||
	    (node->kind == IR_VARIABLE && !node->count) ||
	    (node->kind == IR_DELETE && is_unread(sweep, node->variable)))
		return nothing(sweep, node);
	if (node->kind == IR_IF && is_empty(node->operands[1]) && is_empty(node->operands[2]) &&
	    can_drop(sweep, node->operands[0]))
		return nothing(sweep, node);
	return node;
}

static void sweep_body(struct compiler *compiler, struct ir_body *body)
{
	struct sweep sweep = { .compiler = compiler };

	do {
		sweep.has_changed = false;
		mark_reads(body->code, true, ++compiler->visit);
		body->code = without_dead_code(&sweep, body->code, true);
	} while (sweep.has_changed);
}

void remove_dead_code(struct compiler *compiler)
{
	find_functions_with_effects(compiler);
	vector_for_each(function, &compiler->functions)
		sweep_body(compiler, &(*function)->ir.body);
	vector_for_each(instance, &compiler->instances)
		sweep_body(compiler, &(*instance)->ir.body);
}
