#include "lang/build.h"

struct ir_node *build(struct compiler *compiler, enum ir_kind kind, struct position position,
		      struct nodes operands)
{
	size_t list_bytes = operands.count * sizeof(struct ir_node *);
	struct ir_node *node =
		arena_allocate(&compiler->program->arena, sizeof(*node) + list_bytes);

	if (++compiler->node_count > MAX_NODES)
		compiler_fail(
			compiler, position,
			"the script is too large: the limit is %d operations over all probe points",
			MAX_NODES);
	node->kind = kind;
	node->position = position;
	node->count = operands.count;
	node->operands = (struct ir_node **)(node + 1);
	if (operands.count)
		memcpy(node->operands, operands.items, list_bytes);
	return node;
}

struct ir_node *build_constant(struct compiler *compiler, struct position position,
			       struct ir_constant constant)
{
	if (constant.string)
		return build_string(compiler, position, constant.string);
	return build_number(compiler, position, constant.number);
}

struct ir_node *build_number(struct compiler *compiler, struct position position, int64_t number)
{
	struct ir_node *node = build(compiler, IR_NUMBER, position, NO_NODES);

	node->number = number;
	return node;
}

struct ir_node *build_string(struct compiler *compiler, struct position position, const char *text)
{
	struct ir_node *node = build(compiler, IR_STRING, position, NO_NODES);

	node->string = text;
	return node;
}

struct ir_node *build_access(struct compiler *compiler, enum ir_kind kind, struct position position,
			     struct variable *variable, struct nodes keys)
{
	struct ir_node *node = build(compiler, kind, position, keys);

	node->variable = &variable->ir;
	return node;
}

struct ir_node *build_assignment(struct compiler *compiler, struct position position,
				 enum ir_operator op, struct ir_node *target, struct ir_node *value)
{
	struct ir_node *node = build(compiler, IR_ASSIGN, position, NODES(target, value));

	node->op = op;
	return node;
}

/* The operators that conditions and addresses are made of; the back ends do the rest. */
static bool fold(enum ir_operator op, uint64_t left, uint64_t right, int64_t *result)
{
	switch (op) {
	case OP_ADD:
		*result = (int64_t)(left + right);
		return true;
	case OP_SUBTRACT:
		*result = (int64_t)(left - right);
		return true;
	case OP_MULTIPLY:
		*result = (int64_t)(left * right);
		return true;
	case OP_EQUAL:
	case OP_NOT_EQUAL:
		*result = (left == right) == (op == OP_EQUAL);
		return true;
	default:
		return false;
	}
}

struct ir_node *build_binary(struct compiler *compiler, struct position position,
			     enum ir_operator op, struct ir_node *left, struct ir_node *right)
{
	struct ir_node *node;
	int64_t folded;

	if (left->kind == IR_NUMBER && right->kind == IR_NUMBER &&
	    fold(op, left->number, right->number, &folded))
		return build_number(compiler, position, folded);
	node = build(compiler, IR_BINARY, position, NODES(left, right));
	node->op = op;
	return node;
}

static bool is_unresolved(const struct ir_node *node, void *context)
{
	(void)context;
	return node->kind == IR_UNRESOLVED;
}

const struct ir_node *find_unresolved(const struct ir_node *node)
{
	return ir_find(node, is_unresolved, NULL);
}

struct ir_node *build_copy(struct compiler *compiler, const struct ir_node *node,
			   const struct ir_node *call, const struct position *position)
{
	struct ir_node **operands;
	struct ir_node *copy;

	if (!node)
		return NULL;
	if (call && node->kind == IR_VARIABLE && !node->variable->is_global)
		return build_copy(compiler, call->operands[node->variable->index], NULL, NULL);
	copy = build(compiler, node->kind, node->position,
		     (struct nodes){ .items = node->operands, .count = node->count });
	operands = copy->operands;
	*copy = *node;
	copy->operands = operands;
	if (position)
		copy->position = *position;
	for (uint32_t index = 0; index < node->count; index++)
		operands[index] = build_copy(compiler, operands[index], call, position);
	return copy;
}

bool is_statement_slot(const struct ir_node *parent, uint32_t index, bool is_statement)
{
	switch (parent->kind) {
	case IR_BLOCK:
	case IR_TRY:
		return true;
	case IR_IF:
		return is_statement && index > 0;
	case IR_LOOP:
		return index > 0;
	case IR_FOREACH:
		return index == 0;
	default:
		return false;
	}
}
