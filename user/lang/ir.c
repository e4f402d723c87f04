#include "lang/ir.h"

const struct ir_node *ir_find(const struct ir_node *tree, ir_test *test, void *context)
{
	const struct ir_node *found = NULL;

	if (!tree || test(tree, context))
		return tree;
	for (uint32_t index = 0; index < tree->count && !found; index++)
		found = ir_find(tree->operands[index], test, context);
	return found;
}

const struct ir_node *ir_find_in_program(const struct ir_program *program, ir_test *test,
					 void *context)
{
	const struct ir_node *found = NULL;

	for (size_t index = 0; index < program->handlers.count && !found; index++)
		found = ir_find(program->handlers.items[index]->body.code, test, context);
	for (size_t index = 0; index < program->functions.count && !found; index++)
		found = ir_find(program->functions.items[index]->body.code, test, context);
	return found;
}

void ir_program_free(struct ir_program *program)
{
	if (!program)
		return;
	arena_free(&program->arena);
	free(program);
}
