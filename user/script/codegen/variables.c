#include "script/codegen/generator.h"

static struct place read_global(struct generator *generator, const struct global_plan *global,
				struct place key)
{
	bool is_string = global->variable->type == TYPE_STRING;
	label_t absent = new_label(generator);
	label_t done = new_label(generator);
	struct place value = find_value(generator, global, key, absent);
	struct place copy = is_string ? new_temporary(generator, value.bytes) : (struct place){ 0 };

	if (is_string)
		copy_string(generator, copy, value);
	else
		load_number(generator, R0, value);
	emit_jump(generator->code, done);
	code_location(generator->code, absent);
	if (is_string)
		store_number(generator, copy, 0);
	else
		emit_number(generator->code, R0, 0);
	code_location(generator->code, done);
	return copy;
}

struct place generate_variable(struct generator *generator, const struct ir_node *node)
{
	const struct global_plan *global;
	struct place place;

	if (!node->variable->is_global) {
		place = generator->scope.locals[node->variable->index];
		if (node->type == TYPE_LONG)
			load_number(generator, R0, place);
		return place;
	}
	global = plan_of(generator, node->variable);
	place = generate_key(generator, global, node->operands, node->count);
	guard(generator, global);
	return read_global(generator, global, place);
}

void set_scalar(struct generator *generator, const struct ir_variable *variable, struct place value)
{
	struct place place;

	if (!variable)
		return;
	if (variable->is_global) {
		guard(generator, plan_of(generator, variable));
		place = find_value(generator, plan_of(generator, variable), (struct place){ 0 }, 0);
	} else {
		place = generator->scope.locals[variable->index];
	}
	copy_value(generator, variable->type, place, value);
}

static void generate_addition(struct generator *generator, const struct ir_node *target,
			      struct place key, struct place amount, bool is_subtracted)
{
	struct code *code = generator->code;

	load_address(generator, R2, obtain_value(generator, target, key));
	load_number(generator, R0, amount);
	if (is_subtracted)
		emit_operation_with(code, BPF_NEG, R0, 0);
	emit_move(code, R1, R0);
	emit_atomic(code, BPF_ADD | BPF_FETCH, R2, 0, R1);
	emit_operation(code, BPF_ADD, R0, R1);
}

/* The new value of a compound assignment that is not atomic. */
static struct place combine(struct generator *generator, const struct ir_node *node,
			    struct place key, struct place operand)
{
	const struct ir_node *target = node->operands[0];
	struct place result;
	struct place old;

	if (target->variable->is_global)
		old = read_global(generator, plan_of(generator, target->variable), key);
	else
		old = generate_variable(generator, target);
	if (node->op == OP_CONCATENATE) {
		result = begin_builder(generator,
				       plan_variable_bytes(generator->plan, target->variable));
		append_string(generator, result, old);
		append_string(generator, result, operand);
		return built_string(result);
	}
	load_number(generator, R1, operand);
	generate_operator(generator, node, node->op);
	result = new_temporary(generator, sizeof(int64_t));
	store_register(generator, result, R0);
	return result;
}

struct place generate_assignment(struct generator *generator, const struct ir_node *node)
{
	const struct ir_node *target = node->operands[0];
	const struct ir_variable *variable = target->variable;
	const struct ir_node *addend = NULL;
	struct place key = { 0 };
	bool is_subtracted = false;
	struct place value;

	if (variable->is_global) {
		addend = assignment_addend(node, &is_subtracted);
		key = generate_key(generator, plan_of(generator, variable), target->operands,
				   target->count);
	}
	value = evaluate(generator, addend ? addend : node->operands[1]);
	if (variable->is_global)
		guard(generator, plan_of(generator, variable));
	if (addend) {
		generate_addition(generator, target, key, value, is_subtracted);
		return NOWHERE;
	}
	if (node->op != OP_SET && node->op != OP_SAMPLE)
		value = combine(generator, node, key, value);

	if (node->op == OP_SAMPLE)
		generate_sample(generator, variable, obtain_value(generator, target, key), value);
	else if (target->count)
		store_element(generator, target, key, value);
	else
		set_scalar(generator, variable, value);
	if (variable->type != TYPE_STRING)
		load_number(generator, R0, value);
	return value;
}

void generate_contains(struct generator *generator, const struct ir_node *node)
{
	const struct global_plan *array = plan_of(generator, node->variable);
	struct place key = generate_key(generator, array, node->operands, node->count);
	label_t absent = new_label(generator);
	label_t done = new_label(generator);

	guard(generator, array);
	if (node_is_slice(node)) {
		generate_slice_test(generator, node, key);
		return;
	}
	find_value(generator, array, key, absent);
	emit_number(generator->code, R0, 1);
	emit_jump(generator->code, done);
	code_location(generator->code, absent);
	emit_number(generator->code, R0, 0);
	code_location(generator->code, done);
}

void generate_delete(struct generator *generator, const struct ir_node *node)
{
	const struct ir_variable *variable = node->variable;
	const struct global_plan *global;
	struct place key;

	if (!variable->key_count && variable->type != TYPE_STATISTIC) {
		set_scalar(generator, variable,
			   variable->type == TYPE_STRING ? string_constant(generator, "")
							 : number_place(0));
		return;
	}
	global = plan_of(generator, variable);
	key = generate_key(generator, global, node->operands, node->count);
	guard(generator, global);
	if (!variable->key_count) {
		zero_words(generator, find_value(generator, global, key, 0));
	} else if (!node->count || node_is_slice(node)) {
		generate_slice_deletion(generator, node, key);
	} else {
		load_address(generator, R2, key);
		call_on_map(generator, global, BPF_FUNC_map_delete_elem);
	}
}
