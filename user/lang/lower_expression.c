#include "lang/lower.h"
#include "lang/regex_check.h"

struct nodes lower_children(struct scope *scope, const struct ast *ast, size_t first)
{
	struct nodes nodes = { 0 };

	for (size_t index = first; index < ast->children.count; index++) {
		const struct ast *child = ast->children.items[index];

		list_push(&scope->compiler->scratch, &nodes,
			  child ? lower_expression(scope, child) : NULL);
	}
	return nodes;
}

static struct value lower_name(struct scope *scope, const struct ast *ast)
{
	struct variable *variable = scope_find(scope, ast);
	const struct ast *offered = NULL;
	struct ir_node *node;

	if (scope->is_entry && !variable && !ast->children.count)
		offered = find_alias_value(scope, ast->symbol->name);
	if (offered)
		return lower_value(scope, offered);
	if (ast->children.count == 1 && variable && !variable->ir.is_global &&
	    variable->pointee.is_known) {
		struct ast pointer = { AST_NAME, .position = ast->position, .symbol = ast->symbol };
		struct ast *children[] = { &pointer, ast->children.items[0] };
		struct ast subscript = { AST_SUBSCRIPT, .position = ast->position,
					 .children = { children, 2, 2 } };

		if (children[1])
			return lower_c_value(scope, &subscript);
	}
	node = lower_element(scope, ast);
	variable = variable_of(node->variable);
	uses_of(variable)->is_read |= !scope->in_defined;
	return (struct value){ node, variable->pointee };
}

static void check_writable(struct compiler *compiler, const struct ast *target)
{
	if (target->kind == AST_CONTEXT || target->kind == AST_MEMBER ||
	    (target->kind == AST_SUBSCRIPT && !is_histogram(target->children.items[0])) ||
	    (target->kind == AST_AT && !strcmp(target->symbol->name, "@var")))
		compiler_fail(compiler, target->position,
			      "writing to the traced program needs guru mode, which is not "
			      "supported: scripts only read");
}

struct ir_node *lower_assignment(struct scope *scope, const struct ast *ast, bool is_value_used)
{
	struct compiler *compiler = scope->compiler;
	struct variable *variable;
	struct ir_node *target;
	struct ir_node *node;
	struct value value;

	check_writable(compiler, ast->children.items[0]);
	if (scope->is_condition)
		compiler_fail(compiler, ast->position, "a probe point's condition cannot assign");
	target = lower_element(scope, ast->children.items[0]);
	value = lower_value(scope, ast->children.items[1]);
	variable = variable_of(target->variable);
	note_change(scope, variable, ast->children.items[0],
		    ast->op == OP_SET ? ast->children.items[1] : NULL);
	uses_of(variable)->is_written = true;
	uses_of(variable)->is_read |= is_value_used && ast->op != OP_SET && ast->op != OP_SAMPLE;
	if (ast->op == OP_SAMPLE)
		mark_statistic(scope, variable, target->position);
	if (ast->op == OP_SET && value.pointee.is_known)
		variable->pointee = value.pointee;
	node = build_assignment(compiler, ast->position, ast->op, target, value.node);
	if (ast->kind != AST_POSTFIX || !is_value_used)
		return node;
	return build_binary(compiler, ast->position, ast->op == OP_ADD ? OP_SUBTRACT : OP_ADD, node,
			    build_number(compiler, ast->position, 1));
}

static struct ir_node *as_truth(struct scope *scope, const struct ast *ast)
{
	struct ir_node *node = lower_expression(scope, ast);

	if (node->kind == IR_BINARY && node->op >= OP_EQUAL)
		return node;
	return build_binary(scope->compiler, ast->position, OP_NOT_EQUAL,
			    build_number(scope->compiler, ast->position, 0), node);
}

static struct ir_node *lower_logical(struct scope *scope, const struct ast *ast)
{
	bool is_or = ast->kind == AST_OR;
	struct ir_node *left = lower_expression(scope, ast->children.items[0]);
	struct ir_node *settled = build_number(scope->compiler, ast->position, is_or);
	struct ir_node *right;

	if (left->kind == IR_NUMBER && (left->number != 0) == is_or)
		return settled;
	right = as_truth(scope, ast->children.items[1]);
	if (left->kind == IR_NUMBER)
		return right;
	return build(scope->compiler, IR_IF, ast->position,
		     is_or ? NODES(left, settled, right) : NODES(left, right, settled));
}

static struct value lower_choice(struct scope *scope, const struct ast *ast)
{
	struct ir_node *condition = lower_expression(scope, ast->children.items[0]);
	struct value then;
	struct value otherwise;

	if (condition->kind == IR_NUMBER)
		return lower_value(scope, ast->children.items[condition->number ? 1 : 2]);
	then = lower_value(scope, ast->children.items[1]);
	otherwise = lower_value(scope, ast->children.items[2]);
	return (struct value){ build(scope->compiler, IR_IF, ast->position,
				     NODES(condition, then.node, otherwise.node)),
			       then.pointee.is_known ? then.pointee : otherwise.pointee };
}

static struct ir_node *lower_match(struct scope *scope, const struct ast *ast)
{
	struct ir_node *node;
	check_regex(scope->compiler, ast->position, ast->string);
	node = build(scope->compiler, IR_MATCH, ast->position, lower_children(scope, ast, 0));
	node->string = ast->string;
	return node;
}

static struct ir_node *lower_membership(struct scope *scope, const struct ast *element)
{
	struct variable *array = scope_resolve(scope, element, element->children.count);

	array->is_read = true;
	return build_access(scope->compiler, IR_CONTAINS, element->position, array,
			    lower_children(scope, element, 0));
}

static struct value lower_subscript(struct scope *scope, const struct ast *ast)
{
	struct ir_node *statistic;

	if (!is_histogram(ast->children.items[0]))
		return lower_c_value(scope, ast);
	statistic = lower_histogram(scope, ast->children.items[0]);
	return (struct value){ .node = build_bucket(
				       scope->compiler, ast->position, statistic,
				       lower_expression(scope, ast->children.items[1])) };
}

static struct value lower_any_call(struct scope *scope, const struct ast *ast)
{
	struct ir_node *printed = lower_print(scope, ast);

	if (printed)
		return (struct value){ .node = printed };
	return lower_call(scope, ast->symbol, ast->position, lower_children(scope, ast, 0));
}

/* The kinds that cannot point to anything. */
static struct ir_node *lower_plain(struct scope *scope, const struct ast *ast)
{
	struct ir_node *left;

	switch (ast->kind) {
	case AST_NUMBER:
		return build_number(scope->compiler, ast->position, ast->number);
	case AST_STRING:
		return build_string(scope->compiler, ast->position, ast->string);
	case AST_BINARY:
		left = lower_expression(scope, ast->children.items[0]);
		return build_binary(scope->compiler, ast->position, ast->op, left,
				    lower_expression(scope, ast->children.items[1]));
	case AST_AND:
	case AST_OR:
		return lower_logical(scope, ast);
	case AST_MATCH:
		return lower_match(scope, ast);
	case AST_IN:
		return lower_membership(scope, ast->children.items[0]);
	default:
		return lower_assignment(scope, ast, true);
	}
}

static struct value lower_by_kind(struct scope *scope, const struct ast *ast)
{
	switch (ast->kind) {
	case AST_NAME:
		return lower_name(scope, ast);
	case AST_CALL:
		return lower_any_call(scope, ast);
	case AST_AT:
		return lower_at(scope, ast);
	case AST_CHOICE:
		return lower_choice(scope, ast);
	case AST_SUBSCRIPT:
		return lower_subscript(scope, ast);
	case AST_CONTEXT:
	case AST_MEMBER:
	case AST_ADDRESS:
		return lower_c_value(scope, ast);
	default:
		return (struct value){ .node = lower_plain(scope, ast) };
	}
}

struct value lower_value(struct scope *scope, const struct ast *ast)
{
	struct value value;

	compiler_descend(scope->compiler, ast->position);
	value = lower_by_kind(scope, ast);
	compiler_ascend(scope->compiler);
	return value;
}

struct ir_node *lower_expression(struct scope *scope, const struct ast *ast)
{
	return lower_value(scope, ast).node;
}
