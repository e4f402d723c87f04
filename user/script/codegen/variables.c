#include "script/codegen/generator.h"

static struct location read_global(struct generator *generator, const struct global_plan *global,
				   struct location key)
{
	bool is_string = global->variable->type == TYPE_STRING;
	label_t absent = new_label(generator);
	label_t done = new_label(generator);
	struct location value = find_value(generator, global, key, absent);
	struct location copy =
		is_string ? new_temporary(generator, value.bytes) : (struct location){ 0 };

	if (is_string)
		copy_string(generator, copy, value);
	else
		load_number(generator, R0, value);
	emit_jump(generator->code, done);
	code_bind_label(generator->code, absent);
	if (is_string)
		store_number(generator, copy, 0);
	else
		emit_number(generator->code, R0, 0);
	code_bind_label(generator->code, done);
	return copy;
}

struct location generate_variable(struct generator *generator, const struct ir_node *node)
{
	const struct global_plan *global;
	struct location location;

	if (!node->variable->is_global) {
		location = generator->scope.locals[node->variable->index];
		if (node->type == TYPE_LONG)
			load_number(generator, R0, location);
		return location;
	}
	global = plan_of(generator, node->variable);
	location = generate_key(generator, global, node->operands, node->count);
	guard(generator, global);
	return read_global(generator, global, location);
}

void set_scalar(struct generator *generator, const struct ir_variable *variable,
		struct location value)
{
	struct location location;

	if (!variable)
		return;
	if (variable->is_global) {
		guard(generator, plan_of(generator, variable));
		location = find_value(generator, plan_of(generator, variable),
				      (struct location){ 0 }, 0);
	} else {
		location = generator->scope.locals[variable->index];
	}
	copy_value(generator, variable->type, location, value);
}

static void generate_addition(struct generator *generator, const struct ir_node *target,
			      struct location key, struct location amount, bool is_subtracted)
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
static struct location combine(struct generator *generator, const struct ir_node *node,
			       struct location key, struct location operand)
{
	const struct ir_node *target = node->operands[0];
	struct location result;
	struct location old;

	if (target->variable->is_global)
		old = read_global(generator, plan_of(generator, target->variable), key);
	else
		old = generate_variable(generator, target);
	if (node->op == OP_CONCATENATE) {
		result = begin_builder(generator,
				       plan_variable_bytes(generator->plan, target->variable));
		append_string(generator, result, old);
		append_string(generator, result, operand);
		return finish_builder(generator, result);
	}
	load_number(generator, R1, operand);
	generate_operator(generator, node, node->op);
	result = new_temporary(generator, sizeof(int64_t));
	store_register(generator, result, R0);
	return result;
}

struct location generate_assignment(struct generator *generator, const struct ir_node *node)
{
	const struct ir_node *target = node->operands[0];
	const struct ir_variable *variable = target->variable;
	const struct ir_node *addend = NULL;
	struct location key = { 0 };
	bool is_subtracted = false;
	struct location value;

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
		return NO_LOCATION;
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
	struct location key = generate_key(generator, array, node->operands, node->count);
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
	code_bind_label(generator->code, absent);
	emit_number(generator->code, R0, 0);
	code_bind_label(generator->code, done);
}

void generate_delete(struct generator *generator, const struct ir_node *node)
{
	const struct ir_variable *variable = node->variable;
	const struct global_plan *global;
	struct location key;

	if (!variable->key_count && variable->type != TYPE_STATISTIC) {
		set_scalar(generator, variable,
			   variable->type == TYPE_STRING ? string_constant(generator, "")
							 : number_location(0));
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
