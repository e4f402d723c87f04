#include "lang/ir.h"

void ir_program_free(struct ir_program *program)
{
	if (!program)
		return;
	vector_for_each(function, &program->functions)
		vector_free(&(*function)->body.locals);
	vector_for_each(handler, &program->handlers) {
		vector_free(&(*handler)->body.locals);
		vector_free(&(*handler)->sites);
	}
	vector_free(&program->globals);
	vector_free(&program->functions);
	vector_free(&program->handlers);
	arena_free(&program->arena);
	free(program);
}
