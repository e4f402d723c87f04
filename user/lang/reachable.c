#include "lang/passes.h"

struct collector {
	struct compiler *compiler;
	struct ir_body *body;
};

static void collect_variable(struct collector *collector, struct ir_variable *variable)
{
	struct compiler *compiler = collector->compiler;

	if (!variable || variable_of(variable)->visit == compiler->visit)
		return;
	variable_of(variable)->visit = compiler->visit;
	if (variable->is_global)
		return;
	variable->index = collector->body->locals.count;
	list_push(&compiler->program->arena, &collector->body->locals, variable);
}

static bool collect_node(const struct ir_node *node, void *context)
{
	struct collector *collector = context;
	struct compiler *compiler = collector->compiler;

	if (node->kind == IR_VARIABLE || node->kind == IR_CONTAINS || node->kind == IR_DELETE ||
	    node->kind == IR_TRY) {
		collect_variable(collector, node->variable);
	} else if (node->kind == IR_FOREACH) {
		collect_variable(collector, node->foreach->array);
		collect_variable(collector, node->foreach->value);
		for (size_t index = 0; index < IR_MAX_KEYS; index++)
			collect_variable(collector, node->foreach->keys[index]);
	} else if (node->kind == IR_CALL && function_of(node->function)->visit != compiler->visit) {
		function_of(node->function)->visit = compiler->visit;
		node->function->index = compiler->program->functions.count;
		list_push(&compiler->program->arena, &compiler->program->functions, node->function);
	}
	return false;
}

static void collect_body(struct compiler *compiler, struct ir_body *body, size_t parameter_count)
{
	struct collector collector = { compiler, body };

	body->locals.count = 0;
	for (size_t index = 0; index < parameter_count; index++)
		collect_variable(&collector, body->locals.items[index]);
	ir_find(body->code, collect_node, &collector);
}

void collect_reachable(struct compiler *compiler)
{
	struct ir_program *program = compiler->program;

	compiler->visit++;
	program->functions.count = 0;
	program->globals.count = 0;
	vector_for_each(instance, &compiler->instances)
		collect_body(compiler, &(*instance)->ir.body, 0);
	for (size_t index = 0; index < program->functions.count; index++) {
		struct ir_function *function = program->functions.items[index];

		collect_body(compiler, &function->body, function->parameter_count);
	}
	vector_for_each(global, &compiler->globals) {
		if ((*global)->visit != compiler->visit)
			continue;
		(*global)->ir.index = program->globals.count;
		list_push(&program->arena, &program->globals, &(*global)->ir);
	}
}
