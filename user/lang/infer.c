/* Type inference, over the whole script at once. A first walk joins into sets the variables, keys
 * and results that must have one type; a second writes each set's type into the tree. */
#include "lang/passes.h"

struct inference {
	struct compiler *compiler;
	/* NULL in a handler. */
	struct function *function;
};

static const char *const type_names[] = { [TYPE_LONG] = "a number", [TYPE_STRING] = "a string" };

static struct type_set *infer(struct inference *inference, const struct ir_node *node,
			      bool is_statement);

static struct type_set *root_of(struct type_set *set)
{
	while (set->parent) {
		if (set->parent->parent)
			set->parent = set->parent->parent;
		set = set->parent;
	}
	return set;
}

static struct type_set *known(struct inference *inference, enum ir_type type,
			      struct position position)
{
	struct type_set *set = NEW(&inference->compiler->scratch, struct type_set);

	*set = (struct type_set){ .type = type, .shown_at = position };
	return set;
}

static const char *origin(struct compiler *compiler, const struct type_set *set,
			  struct position except, const char *what)
{
	struct buffer text = { 0 };

	if (set->shown_at.source && !set->shown_at.source->is_library &&
	    set->shown_at.offset != except.offset) {
		buffer_printf(&text, "\n  %s %s because of ", what, type_names[set->type]);
		position_append(&text, set->shown_at);
	}
	return compiler_keep(compiler, &text);
}

static void join(struct inference *inference, struct type_set *wanted, struct type_set *found,
		 struct position position)
{
	struct compiler *compiler = inference->compiler;

	wanted = root_of(wanted);
	found = root_of(found);
	if (wanted == found)
		return;
	if (wanted->type && found->type && wanted->type != found->type)
		compiler_fail(compiler, position, "type mismatch: expected %s, but this is %s%s%s",
			      type_names[wanted->type], type_names[found->type],
			      origin(compiler, wanted, position, "what it must match is"),
			      origin(compiler, found, position, "it is"));
	if (!wanted->type)
		wanted->parent = found;
	else if (!found->type)
		found->parent = wanted;
}

static struct type_set *infer_value(struct inference *inference, const struct ir_node *node)
{
	struct type_set *set = infer(inference, node, false);

	if (!set)
		compiler_fail(inference->compiler, node->position, "this gives no value");
	return set;
}

static void expect_same(struct inference *inference, struct type_set *wanted,
			const struct ir_node *node)
{
	if (node)
		join(inference, wanted, infer_value(inference, node), node->position);
}

static void expect(struct inference *inference, enum ir_type type, const struct ir_node *node)
{
	if (node)
		expect_same(inference, known(inference, type, node->position), node);
}

static void infer_keys(struct inference *inference, const struct ir_variable *array,
		       struct ir_node *const *keys, size_t count)
{
	for (size_t index = 0; index < count; index++)
		expect_same(inference, &variable_of(array)->types[1 + index], keys[index]);
}

static void infer_element(struct inference *inference, const struct ir_node *node)
{
	infer_keys(inference, node->variable, node->operands, node->count);
}

static struct type_set *plain_type(struct inference *inference, const struct ir_variable *variable,
				   struct position position)
{
	if (variable_of(variable)->types->type == TYPE_STATISTIC)
		compiler_fail(
			inference->compiler, position,
			"%s is a statistic: add to it with <<<, and read it with @count, @sum, "
			"@avg, @min, @max or a histogram",
			variable->name);
	return variable_of(variable)->types;
}

static struct type_set *infer_operator(struct inference *inference, const struct ir_node *node)
{
	enum ir_type type = node->op == OP_CONCATENATE ? TYPE_STRING : TYPE_LONG;
	struct type_set *left;

	if (node->op == OP_SET || node->op >= OP_EQUAL) {
		left = infer_value(inference, node->operands[0]);
		expect_same(inference, left, node->operands[1]);
		return node->op == OP_SET ? left : known(inference, TYPE_LONG, node->position);
	}
	if (node->op == OP_SAMPLE)
		infer_element(inference, node->operands[0]);
	else
		expect(inference, type, node->operands[0]);
	expect(inference, type, node->operands[1]);
	return known(inference, type, node->position);
}

static struct type_set *infer_if(struct inference *inference, const struct ir_node *node,
				 bool is_statement)
{
	struct type_set *then;

	expect(inference, TYPE_LONG, node->operands[0]);
	if (is_statement) {
		infer(inference, node->operands[1], true);
		infer(inference, node->operands[2], true);
		return NULL;
	}
	then = infer_value(inference, node->operands[1]);
	expect_same(inference, then, node->operands[2]);
	return then;
}

static void infer_format(struct inference *inference, const struct ir_node *node)
{
	struct ir_node *const *operand = node->operands;

	for (uint32_t index = 0; index < node->format->count; index++) {
		const struct ir_format_piece *piece = &node->format->pieces[index];

		if (piece->width == FORMAT_FROM_OPERAND)
			expect(inference, TYPE_LONG, *operand++);
		if (piece->precision == FORMAT_FROM_OPERAND)
			expect(inference, TYPE_LONG, *operand++);
		if (piece->conversion == 'H')
			infer_element(inference, *operand++);
		else if (piece->conversion == CONVERSION_BY_TYPE)
			infer_value(inference, *operand++);
		else if (piece->conversion)
			expect(inference, piece->conversion == 's' ? TYPE_STRING : TYPE_LONG,
			       *operand++);
	}
}

static void infer_foreach(struct inference *inference, const struct ir_node *node)
{
	const struct ir_foreach *loop = node->foreach;
	struct type_set *types = variable_of(loop->array)->types;
	struct position at = node->position;

	infer_keys(inference, loop->array, node->operands + 2, loop->array->key_count);
	expect(inference, TYPE_LONG, node->operands[1]);
	for (size_t index = 0; index < loop->array->key_count; index++)
		join(inference, &types[1 + index], plain_type(inference, loop->keys[index], at),
		     at);
	if (loop->value)
		join(inference, plain_type(inference, loop->array, at),
		     plain_type(inference, loop->value, at), at);
	infer(inference, node->operands[0], true);
}

static void infer_statement(struct inference *inference, const struct ir_node *node)
{
	if (node->kind == IR_FOREACH) {
		infer_foreach(inference, node);
	} else if (node->kind == IR_RETURN) {
		if (inference->function)
			expect_same(inference, &inference->function->result, node->operands[0]);
	} else if (node->kind == IR_DELETE) {
		infer_element(inference, node);
	} else {
		if (node->kind == IR_TRY && node->variable)
			join(inference, known(inference, TYPE_STRING, node->position),
			     plain_type(inference, node->variable, node->position), node->position);
		if (node->kind == IR_LOOP)
			expect(inference, TYPE_LONG, node->operands[0]);
		for (uint32_t index = node->kind == IR_LOOP; index < node->count; index++)
			infer(inference, node->operands[index], true);
	}
}

/* The type of a node whose kind alone decides it. */
static enum ir_type fixed_type(const struct ir_node *node)
{
	switch (node->kind) {
	case IR_STRING:
		return TYPE_STRING;
	case IR_BINARY:
		return node->op == OP_CONCATENATE ? TYPE_STRING : TYPE_LONG;
	case IR_PRIMITIVE:
		return node->primitive->result;
	case IR_FORMAT:
		return node->type;
	default:
		return node->kind < IR_BLOCK ? TYPE_LONG : TYPE_NONE;
	}
}

/* NULL for a node that gives no value. */
static struct type_set *infer(struct inference *inference, const struct ir_node *node,
			      bool is_statement)
{
	if (!node)
		return NULL;
	switch (node->kind) {
	case IR_VARIABLE:
		infer_element(inference, node);
		return plain_type(inference, node->variable, node->position);
	case IR_ASSIGN:
	case IR_BINARY:
		return infer_operator(inference, node);
	case IR_IF:
		return infer_if(inference, node, is_statement);
	case IR_CALL:
		for (uint32_t index = 0; index < node->count; index++)
			expect_same(inference,
				    function_of(node->function)->parameters.items[index]->types,
				    node->operands[index]);
		return &function_of(node->function)->result;
	case IR_PRIMITIVE:
		for (uint32_t index = 0; index < node->count; index++)
			expect(inference,
			       node->primitive->parameters[index] == 's' ? TYPE_STRING : TYPE_LONG,
			       node->operands[index]);
		break;
	case IR_FORMAT:
		infer_format(inference, node);
		break;
	case IR_EXTRACT:
		infer_element(inference, node->operands[0]);
		expect(inference, TYPE_LONG, node->count > 1 ? node->operands[1] : NULL);
		break;
	case IR_CONTAINS:
		infer_element(inference, node);
		break;
	case IR_LOAD:
	case IR_MATCH:
		expect(inference, node->kind == IR_LOAD ? TYPE_LONG : TYPE_STRING,
		       node->operands[0]);
		break;
	default:
		infer_statement(inference, node);
	}
	return fixed_type(node) ? known(inference, fixed_type(node), node->position) : NULL;
}

static void settle_conversions(const struct ir_node *node)
{
	struct ir_format_piece *pieces = (struct ir_format_piece *)node->format->pieces;
	struct ir_node *const *operand = node->operands;

	/* A format that has such pieces has no widths from operands. */
	for (uint32_t index = 0; index < node->format->count; index++) {
		if (pieces[index].conversion == CONVERSION_BY_TYPE)
			pieces[index].conversion = (*operand)->type == TYPE_STRING ? 's' : 'd';
		operand += pieces[index].conversion != 0;
	}
}

static enum ir_type settled_type(struct compiler *compiler, const struct ir_node *node,
				 bool is_statement)
{
	enum ir_type type;

	switch (node->kind) {
	case IR_VARIABLE:
		type = root_of(variable_of(node->variable)->types)->type;
		if (!type)
			compiler_fail(compiler, node->position,
				      "nothing shows whether %s is a number or a string",
				      node->variable->name);
		return type;
	case IR_CALL:
		type = root_of(&function_of(node->function)->result)->type;
		if (!type && !is_statement)
			compiler_fail(compiler, node->position, "%s() returns no value",
				      node->function->name);
		return type;
	case IR_ASSIGN:
		return node->operands[1]->type;
	case IR_IF:
		return is_statement ? TYPE_NONE : node->operands[1]->type;
	default:
		return fixed_type(node);
	}
}

static void settle(struct compiler *compiler, struct ir_node *node, bool is_statement)
{
	for (uint32_t index = node->count; index--;)
		if (node->operands[index])
			settle(compiler, node->operands[index],
			       is_statement_slot(node, index, is_statement) ||
				       (node->kind == IR_RETURN &&
					node->operands[0]->kind == IR_CALL));
	node->type = settled_type(compiler, node, is_statement);
	if (node->kind == IR_FORMAT)
		settle_conversions(node);
	/* A function without a result passed on to its next overload. */
	if (node->kind == IR_RETURN && node->operands[0] && !node->operands[0]->type)
		*node = *build(compiler, IR_BLOCK, node->position,
			       NODES(node->operands[0],
				     build(compiler, IR_RETURN, node->position, NODES(NULL))));
}

/* A type that is still unknown here is never used, so any will do. */
static void settle_variable(struct ir_variable *variable)
{
	struct type_set *types = variable_of(variable)->types;

	variable->type = root_of(types)->type ? root_of(types)->type : TYPE_LONG;
	for (uint32_t index = 0; index < variable->key_count; index++) {
		enum ir_type type = root_of(&types[1 + index])->type;

		variable->key_types[index] = type ? type : TYPE_LONG;
	}
}

static void settle_body(struct compiler *compiler, struct ir_body *body)
{
	settle(compiler, body->code, true);
	vector_for_each(local, &body->locals)
		settle_variable(*local);
}

/* `filename` is a string even at those of a probe's points whose aliases do not set it. */
static void borrow_from_families(struct compiler *compiler)
{
	vector_for_each(instance, &compiler->instances)
		vector_for_each(local, &(*instance)->ir.body.locals)
			if (!variable_of(*local)->family->types->type)
				variable_of(*local)->family->types->type =
					root_of(variable_of(*local)->types)->type;
	vector_for_each(instance, &compiler->instances)
		vector_for_each(local, &(*instance)->ir.body.locals)
			if (!root_of(variable_of(*local)->types)->type)
				root_of(variable_of(*local)->types)->type =
					variable_of(*local)->family->types->type;
}

void infer_types(struct compiler *compiler)
{
	struct ir_program *program = compiler->program;

	/* Functions first, so that a wrong argument is blamed on the call. */
	for (size_t index = program->functions.count; index--;)
		infer(&(struct inference){ compiler, function_of(program->functions.items[index]) },
		      program->functions.items[index]->body.code, true);
	vector_for_each(instance, &compiler->instances)
		infer(&(struct inference){ compiler, NULL }, (*instance)->ir.body.code, true);
	borrow_from_families(compiler);
	vector_for_each(instance, &compiler->instances)
		settle_body(compiler, &(*instance)->ir.body);
	vector_for_each(function, &program->functions) {
		settle_body(compiler, &(*function)->body);
		(*function)->result = root_of(&function_of(*function)->result)->type;
	}
	vector_for_each(global, &program->globals)
		settle_variable(*global);
}
