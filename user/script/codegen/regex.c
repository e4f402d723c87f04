#include "script/codegen/automaton.h"
#include "script/codegen/generator.h"

/* It lies between the frame's own fields and the locals. */
#define IN_SEARCH(field)                                                        \
	location_within(FIELD_LOCATION(AREA_FRAME, struct regex_search, field), \
			sizeof(struct script_frame), sizeof(uint64_t))

/* Advances `state` by the byte whose index is in R1. */
static void generate_transition(struct generator *generator, const struct automaton *automaton,
				struct location subject, struct location state, label_t stop)
{
	struct code *code = generator->code;
	struct location classes =
		add_constant(generator, automaton->classes, sizeof(automaton->classes));
	struct location moves = add_constant(generator, automaton->moves.items,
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

uint32_t search_bytes(const struct generator *generator)
{
	return generator->plan->events_use_groups ? sizeof(struct regex_search) : 0;
}

void forget_groups(struct generator *generator)
{
	if (search_bytes(generator))
		store_number(generator, IN_SEARCH(group_count), 0);
}

static struct location searched_text(const struct generator *generator)
{
	return location_within(IN_SEARCH(text), 0,
			       generator->runtime->options.limits.max_string_bytes);
}

static void find_groups(struct generator *generator, const struct ir_node *node,
			const struct regex_graph *graph, struct location subject)
{
	uint32_t visited_bytes = (subject.bytes * graph->choice_count + 7) / 8;
	uint32_t state_bytes = IN_SEARCH(visited).offset - IN_SEARCH(current).offset;
	label_t found = new_label(generator);

	if (visited_bytes > REGEX_VISITED_BYTES)
		refuse(generator, node, AUTOMATON_TOO_LARGE);
	copy_string(generator, searched_text(generator), subject);
	zero_words(generator, location_within(IN_SEARCH(current), 0, state_bytes + visited_bytes));
	load_address(generator, R1, add_constant(generator, graph, sizeof(*graph)));
	load_address(generator, R2, IN_SEARCH(group_count));
	call_routine(generator, "script_find_groups");
	emit_extend(generator->code, R0, 32, false);
	emit_jump_if(generator->code, BPF_JNE, R0, 0, found);
	raise_error(generator, node, "this match is too involved for an event handler");
	code_bind_label(generator->code, found);
}

void generate_match(struct generator *generator, const struct ir_node *node)
{
	struct location subject = generate_string(generator, node->operands[0]);
	struct location state = new_temporary(generator, sizeof(uint64_t));
	AUTO_FREE struct regex_graph *graph =
		search_bytes(generator) ? must_calloc(1, sizeof(*graph)) : NULL;
	struct automaton automaton;
	const char *resource =
		automaton_build(&automaton, node->string, graph, &generator->runtime->regex_work);
	label_t done = new_label(generator);
	struct callback callback;

	if (resource) {
		refuse(generator, node, resource);
		return;
	}
	store_number(generator, state, AUTOMATON_START);
	callback = begin_callback(generator, R2);
	generate_transition(generator, &automaton, subject, state, callback.stop);
	end_callback(generator, &callback);
	emit_number(generator->code, R1, subject.bytes);
	emit_helper(generator->code, BPF_FUNC_loop);
	if (graph) {
		forget_groups(generator);
		jump_if_value(generator, BPF_JNE, state, AUTOMATON_MATCH, done);
		find_groups(generator, node, graph, subject);
		store_number(generator, IN_SEARCH(group_count), (int32_t)automaton.group_count);
	}
	code_bind_label(generator->code, done);
	load_number(generator, R0, state);
	vector_free(&automaton.moves);
}

struct location generate_group_count(struct generator *generator,
				     __attribute__((unused)) const struct ir_node *call)
{
	load_number(generator, R0, IN_SEARCH(group_count));
	return NO_LOCATION;
}

struct location generate_matched(struct generator *generator, const struct ir_node *call)
{
	struct location result = new_temporary(generator, plan_string_bytes(generator->plan, call));
	struct code *code = generator->code;
	label_t absent = new_label(generator);
	label_t done = new_label(generator);

	generate_number(generator, call->operands[0]);
	emit_jump_if(code, BPF_JGE, R0, REGEX_GROUPS, absent);
	load_number(generator, R1, IN_SEARCH(group_count));
	emit_jump_if_registers(code, BPF_JGE, R0, R1, absent);
	emit_operation_with(code, BPF_MUL, R0, 2 * sizeof(uint16_t));
	load_address(generator, R1, IN_SEARCH(best));
	emit_operation(code, BPF_ADD, R1, R0);
	emit_load(code, BPF_H, R0, R1, 0);
	emit_load(code, BPF_H, R2, R1, sizeof(uint16_t));
	emit_operation(code, BPF_SUB, R2, R0);
	emit_jump_if(code, BPF_JGE, R0, (int32_t)result.bytes, absent);
	emit_jump_if(code, BPF_JGE, R2, (int32_t)result.bytes, absent);
	emit_operation_with(code, BPF_ADD, R2, 1);
	load_address(generator, R3, searched_text(generator));
	emit_operation(code, BPF_ADD, R3, R0);
	load_address(generator, R1, result);
	emit_helper(code, BPF_FUNC_probe_read_kernel_str);
	emit_jump(code, done);
	code_bind_label(code, absent);
	raise_error(generator, call, NO_GROUP_MESSAGE);
	code_bind_label(code, done);
	return result;
}
