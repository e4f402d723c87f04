#include "script/codegen/automaton.h"
#include "script/codegen/generator.h"

/* Moves `state` on by the byte whose index is in R1. */
static void generate_transition(struct generator *generator, const struct automaton *automaton,
				struct place subject, struct place state, label_t stop)
{
	struct code *code = generator->code;
	struct place classes =
		add_constant(generator, automaton->classes, sizeof(automaton->classes));
	struct place moves = add_constant(generator, automaton->moves.items,
					  automaton->moves.count * sizeof(uint16_t));

	emit_jump_if(code, BPF_JGE, R1, (int32_t)subject.bytes, stop);
	load_address(generator, R2, subject);
	emit_operation(code, BPF_ADD, R2, R1);
	emit_load(code, BPF_B, R0, R2, 0);
	load_address(generator, R2, classes);
	emit_operation(code, BPF_ADD, R2, R0);
	emit_load(code, BPF_B, R0, R2, 0);

	load_number(generator, R1, state);
	emit_operation_with(code, BPF_MUL, R1, (int32_t)automaton->class_count);
	emit_operation(code, BPF_ADD, R1, R0);
	emit_jump_if(code, BPF_JGE, R1, (int32_t)automaton->moves.count, stop);
	emit_operation_with(code, BPF_LSH, R1, 1);
	load_address(generator, R2, moves);
	emit_operation(code, BPF_ADD, R2, R1);
	emit_load(code, BPF_H, R0, R2, 0);
	store_register(generator, state, R0);
	emit_jump_if(code, BPF_JLT, R0, AUTOMATON_START, stop);
}

void generate_match(struct generator *generator, const struct ir_node *node)
{
	struct place subject = generate_string(generator, node->operands[0]);
	struct place state = new_temporary(generator, sizeof(uint64_t));
	struct automaton automaton;
	const char *obstacle = automaton_build(&automaton, node->string);
	struct callback callback;

	if (obstacle) {
		refuse(generator, node, obstacle);
		return;
	}
	warn_of_token(generator, node);
	store_number(generator, state, AUTOMATON_START);
	callback = begin_callback(generator, R2);
	generate_transition(generator, &automaton, subject, state, callback.stop);
	end_callback(generator, &callback);
	emit_number(generator->code, R1, subject.bytes);
	emit_helper(generator->code, BPF_FUNC_loop);
	load_number(generator, R0, state);
	vector_free(&automaton.moves);
}
