#include "lang/ir.h"

void ir_program_free(struct ir_program *program)
{
	if (!program)
		return;
	arena_free(&program->arena);
	free(program);
}
