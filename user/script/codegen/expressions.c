#include "script/codegen/generator.h"
#include "script/runtime/interpreter.h"

static const struct {
	uint8_t when_true;
	uint8_t when_false;
} comparisons[] = {
	[OP_EQUAL] = { BPF_JEQ, BPF_JNE },     [OP_NOT_EQUAL] = { BPF_JNE, BPF_JEQ },
	[OP_LESS] = { BPF_JSLT, BPF_JSGE },    [OP_LESS_OR_EQUAL] = { BPF_JSLE, BPF_JSGT },
	[OP_GREATER] = { BPF_JSGT, BPF_JSLE }, [OP_GREATER_OR_EQUAL] = { BPF_JSGE, BPF_JSLT },
};

static const uint8_t operations[] = {
	[OP_ADD] = BPF_ADD,
	[OP_SUBTRACT] = BPF_SUB,
	[OP_MULTIPLY] = BPF_MUL,
	[OP_AND] = BPF_AND,
	[OP_OR] = BPF_OR,
	[OP_XOR] = BPF_XOR,
	[OP_SHIFT_LEFT] = BPF_LSH,
	[OP_SHIFT_RIGHT] = BPF_ARSH,
	[OP_SHIFT_RIGHT_UNSIGNED] = BPF_RSH,
};

static bool is_comparison(const struct ir_node *node)
{
	return node->kind == IR_BINARY && node->op >= OP_EQUAL;
}

static bool is_local(const struct ir_node *node)
{
	return node->kind == IR_VARIABLE && !node->variable->is_global;
}

bool constant_number(struct generator *generator, const struct ir_node *node, int64_t *number)
{
	int64_t left;
	int64_t right;

	if (node->type != TYPE_LONG)
		return false;
	switch (node->kind) {
	case IR_NUMBER:
		*number = node->number;
		return true;
	case IR_VARIABLE:
		if (!is_local(node))
			return false;
		*number = generator->scope.locals[node->variable->index].number;
		return generator->scope.locals[node->variable->index].area == AREA_NUMBER;
	case IR_PRIMITIVE:
		return constant_builtin(generator, node, number);
	case IR_BINARY:
		return constant_number(generator, node->operands[1], &right) &&
		       constant_number(generator, node->operands[0], &left) &&
		       apply_operator(node->op, left, right, number);
	case IR_IF:
		return constant_number(generator, node->operands[0], &left) &&
		       constant_number(generator, node->operands[left ? 1 : 2], number);
	default:
		return false;
	}
}

struct location evaluate(struct generator *generator, const struct ir_node *node)
{
	struct location location;
	int64_t number;

	if (node->type == TYPE_STRING)
		return generate_string(generator, node);
	if (constant_number(generator, node, &number))
		return number_location(number);
	if (is_local(node))
		return generator->scope.locals[node->variable->index];
	generate_number(generator, node);
	location = new_temporary(generator, sizeof(int64_t));
	store_register(generator, location, R0);
	return location;
}

void copy_value(struct generator *generator, enum ir_type type, struct location to,
		struct location from)
{
	if (type == TYPE_STRING) {
		copy_string(generator, to, from);
	} else if (from.area == AREA_NUMBER && from.number == (int32_t)from.number) {
		store_number(generator, to, (int32_t)from.number);
	} else {
		load_number(generator, R1, from);
		store_register(generator, to, R1);
	}
}

struct location evaluate_before(struct generator *generator, const struct ir_node *node,
				struct ir_node *const *later, uint32_t later_count)
{
	uint32_t top = generator->top;
	struct location location = evaluate(generator, node);
	bool is_variable = location.area == AREA_LOCALS && location.offset < top;

	for (uint32_t i = 0; is_variable && i < later_count; i++) {
		if (node_assigns(later[i])) {
			struct location copy = new_temporary(generator, location.bytes);

			copy_value(generator, node->type, copy, location);
			return copy;
		}
	}
	return location;
}

void evaluate_operands(struct generator *generator, const struct ir_node *node,
		       struct location *locations)
{
	for (uint32_t i = 0; i < node->count; i++)
		locations[i] = evaluate_before(generator, node->operands[i], node->operands + i + 1,
					       node->count - i - 1);
}

/* Replaces a register with its absolute value, and fills `sign` with its sign bit. */
static void split_sign(struct code *code, int reg, int sign)
{
	emit_move(code, sign, reg);
	emit_operation_with(code, BPF_ARSH, sign, 63);
	emit_operation(code, BPF_XOR, reg, sign);
	emit_operation(code, BPF_SUB, reg, sign);
}

/* Linux 6.1 has only unsigned division. */
void generate_signed_division(struct generator *generator, enum ir_operator op)
{
	struct code *code = generator->code;

	split_sign(code, R0, R2);
	split_sign(code, R1, R3);
	emit_operation(code, op == OP_DIVIDE ? BPF_DIV : BPF_MOD, R0, R1);
	if (op == OP_DIVIDE)
		emit_operation(code, BPF_XOR, R2, R3);
	emit_operation(code, BPF_XOR, R0, R2);
	emit_operation(code, BPF_SUB, R0, R2);
}

void generate_operator(struct generator *generator, const struct ir_node *node, enum ir_operator op)
{
	struct code *code = generator->code;

	if (op == OP_DIVIDE || op == OP_REMAINDER) {
		label_t divides = new_label(generator);

		emit_jump_if(code, BPF_JNE, R1, 0, divides);
		raise_error(generator, node, DIVISION_MESSAGE);
		code_bind_label(code, divides);
		generate_signed_division(generator, op);
		return;
	}
	if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT || op == OP_SHIFT_RIGHT_UNSIGNED)
		emit_operation_with(code, BPF_AND, R1, 63);
	emit_operation(code, operations[op], R0, R1);
}

/* Into R0 and R1. For strings, these are the comparison's result and zero. */
static void generate_sides(struct generator *generator, const struct ir_node *node)
{
	const struct ir_node *left = node->operands[0];
	const struct ir_node *right = node->operands[1];
	struct location sides[2];
	int64_t number;

	if (left->type == TYPE_STRING) {
		evaluate_operands(generator, node, sides);
		compare_strings(generator, sides[0], sides[1],
				node->op == OP_EQUAL || node->op == OP_NOT_EQUAL);
		emit_number(generator->code, R1, 0);
	} else if (is_local(right) || constant_number(generator, right, &number)) {
		generate_number(generator, left);
		load_number(generator, R1, evaluate(generator, right));
	} else {
		sides[0] = evaluate_before(generator, left, node->operands + 1, 1);
		generate_number(generator, right);
		emit_move(generator->code, R1, R0);
		load_number(generator, R0, sides[0]);
	}
}

static bool compares_with_zero(const struct ir_node *node)
{
	return is_comparison(node) && (node->op == OP_EQUAL || node->op == OP_NOT_EQUAL) &&
	       node->operands[1]->kind == IR_NUMBER && !node->operands[1]->number;
}

void generate_jump(struct generator *generator, const struct ir_node *condition, bool when,
		   label_t label)
{
	struct code *code = generator->code;
	uint32_t top = generator->top;
	int64_t number;

	if (constant_number(generator, condition, &number)) {
		if ((number != 0) == when)
			emit_jump(code, label);
	} else if (compares_with_zero(condition)) {
		generate_jump(generator, condition->operands[0],
			      when == (condition->op != OP_EQUAL), label);
	} else if (is_comparison(condition)) {
		generate_sides(generator, condition);
		emit_jump_if_registers(code,
				       when ? comparisons[condition->op].when_true
					    : comparisons[condition->op].when_false,
				       R0, R1, label);
	} else if (condition->kind == IR_IF &&
		   !constant_number(generator, condition->operands[0], &number)) {
		label_t otherwise = new_label(generator);
		label_t end = new_label(generator);

		generate_jump(generator, condition->operands[0], false, otherwise);
		generate_jump(generator, condition->operands[1], when, label);
		emit_jump(code, end);
		code_bind_label(code, otherwise);
		generate_jump(generator, condition->operands[2], when, label);
		code_bind_label(code, end);
	} else {
		generate_number(generator, condition);
		emit_jump_if(code, when ? BPF_JNE : BPF_JEQ, R0, 0, label);
	}
	generator->top = top;
}

static void generate_choice(struct generator *generator, const struct ir_node *condition,
			    const struct ir_node *when_true, const struct ir_node *when_false)
{
	struct code *code = generator->code;
	label_t otherwise = new_label(generator);
	label_t end = new_label(generator);
	int64_t number;

	if (constant_number(generator, condition, &number)) {
		generate_number(generator, number ? when_true : when_false);
		return;
	}
	generate_jump(generator, condition, false, otherwise);
	generate_number(generator, when_true);
	emit_jump(code, end);
	code_bind_label(code, otherwise);
	generate_number(generator, when_false);
	code_bind_label(code, end);
}

static void generate_binary(struct generator *generator, const struct ir_node *node)
{
	static const struct ir_node one = { .kind = IR_NUMBER, .type = TYPE_LONG, .number = 1 };
	static const struct ir_node zero = { .kind = IR_NUMBER, .type = TYPE_LONG };

	if (is_comparison(node)) {
		generate_choice(generator, node, &one, &zero);
		return;
	}
	generate_sides(generator, node);
	generate_operator(generator, node, node->op);
}

static void generate_read(struct generator *generator, const struct ir_node *node,
			  struct location address, int bytes, bool is_user)
{
	struct location read = new_temporary(generator, sizeof(int64_t));

	load_address(generator, R1, read);
	emit_number(generator->code, R2, bytes);
	load_number(generator, R3, address);
	emit_memory_read(generator,
			 is_user ? BPF_FUNC_probe_read_user : BPF_FUNC_probe_read_kernel);
	check_read(generator, node, address, is_user);
	load_number(generator, R0, read);
}

static struct location context_word(struct generator *generator, const struct ir_node *node,
				    uint32_t offset)
{
	size_t index = 0;

	while (index < generator->context_offsets.count &&
	       generator->context_offsets.items[index] != offset)
		index++;
	if (index == SCRIPT_CONTEXT_WORDS)
		refuse(generator, node, "this handler uses too many $variables");
	else if (index == generator->context_offsets.count)
		vector_push(&generator->context_offsets, offset);
	return location_within(IN_FRAME(context), index * sizeof(uint64_t), sizeof(uint64_t));
}

static void generate_context(struct generator *generator, const struct ir_node *node)
{
	uint32_t low = node->index % SLOT_IN_EVENT(0);
	load_number(generator, R0,
		    node->index & SLOT_IN_EVENT(0) ? event_value(generator, low)
						   : context_word(generator, node, low));
}

static void generate_varying_number(struct generator *generator, const struct ir_node *node)
{
	switch (node->kind) {
	case IR_SITE_CONSTANT:
		load_number(generator, R0, generate_site_constant(generator, node));
		break;
	case IR_CONTEXT:
		generate_context(generator, node);
		break;
	case IR_VARIABLE:
		generate_variable(generator, node);
		break;
	case IR_ASSIGN:
		generate_assignment(generator, node);
		break;
	case IR_BINARY:
		generate_binary(generator, node);
		break;
	case IR_IF:
		generate_choice(generator, node->operands[0], node->operands[1], node->operands[2]);
		break;
	case IR_LOAD:
		generate_read(generator, node, evaluate(generator, node->operands[0]),
			      node->load.bytes, node->load.is_user);
		emit_extend(generator->code, R0, node->load.bytes * 8, node->load.is_signed);
		break;
	case IR_CALL:
		generate_call(generator, node);
		break;
	case IR_PRIMITIVE:
		generate_builtin(generator, node);
		break;
	case IR_EXTRACT:
		generate_extraction(generator, node);
		break;
	case IR_CONTAINS:
		generate_contains(generator, node);
		break;
	case IR_MATCH:
		generate_match(generator, node);
		break;
	default:
		refuse(generator, node, "this gives no number");
		break;
	}
}

void generate_number(struct generator *generator, const struct ir_node *node)
{
	uint32_t top = generator->top;
	int64_t number;

	if (constant_number(generator, node, &number))
		emit_number(generator->code, R0, number);
	else
		generate_varying_number(generator, node);
	generator->top = top;
}
