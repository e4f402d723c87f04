#include "lang/lower.h"

/* The children of an AST_FOREACH. */
enum {
	FOREACH_ARRAY,
	FOREACH_LIMIT,
	FOREACH_BODY,
	FOREACH_VALUE,
	FOREACH_FIRST_KEY,
};

static struct ir_node *lower_optional(struct scope *scope, const struct ast *ast)
{
	return ast ? lower_expression(scope, ast) : NULL;
}

static struct ir_node *lower_block(struct scope *scope, const struct ast *ast)
{
	struct nodes statements = { 0 };

	vector_for_each(child, &ast->children)
		list_push(&scope->compiler->scratch, &statements, lower_statement(scope, *child));
	return build(scope->compiler, IR_BLOCK, ast->position, statements);
}

static struct ir_node *lower_if(struct scope *scope, const struct ast *ast)
{
	struct ir_node *condition = lower_expression(scope, ast->children.items[0]);
	struct ir_node *then;

	if (condition->kind == IR_NUMBER) {
		then = lower_statement(scope, ast->children.items[condition->number ? 1 : 2]);
		return then ? then : build(scope->compiler, IR_BLOCK, ast->position, NO_NODES);
	}
	then = lower_statement(scope, ast->children.items[1]);
	return build(scope->compiler, IR_IF, ast->position,
		     NODES(condition, then, lower_statement(scope, ast->children.items[2])));
}

/* As a statement, `a && exit()` is an `if`, so its right side need not give a value. */
static struct ir_node *lower_guarded(struct scope *scope, const struct ast *ast)
{
	struct ast nothing = { AST_BLOCK, .position = ast->position };
	struct ast *parts[] = { ast->children.items[0], &nothing, NULL };

	parts[ast->kind == AST_AND ? 1 : 2] = ast->children.items[1];
	return lower_if(scope, &(struct ast){ AST_IF, .position = ast->position,
					      .children = { parts, ARRAY_LENGTH(parts), 0 } });
}

static struct ir_node *lower_loop(struct scope *scope, const struct ast *ast)
{
	struct ir_node *start = lower_statement(scope, ast->children.items[0]);
	struct ir_node *condition = lower_optional(scope, ast->children.items[1]);
	struct ir_node *body = lower_statement(scope, ast->children.items[3]);
	struct ir_node *step = lower_statement(scope, ast->children.items[2]);
	struct ir_node *loop =
		build(scope->compiler, IR_LOOP, ast->position, NODES(condition, body, step));

	return start ? build(scope->compiler, IR_BLOCK, ast->position, NODES(start, loop)) : loop;
}

/* A variable that a foreach or a catch sets. */
static struct ir_variable *bound_variable(struct scope *scope, const struct ast *name)
{
	struct variable *variable = name ? scope_resolve(scope, name, 0) : NULL;

	if (!variable)
		return NULL;
	uses_of(variable)->is_written = true;
	return &variable->ir;
}

static struct ir_node *scalar(struct scope *scope, struct position position,
			      const struct ir_variable *variable)
{
	return build_access(scope->compiler, IR_VARIABLE, position, variable_of(variable),
			    NO_NODES);
}

static struct ir_node *set_scalar(struct scope *scope, struct position position,
				  const struct ir_variable *variable, struct ir_node *value)
{
	uses_of(variable_of(variable))->is_written = true;
	uses_of(variable_of(variable))->is_read |= !variable->is_global;
	return build_assignment(scope->compiler, position, OP_SET,
				scalar(scope, position, variable), value);
}

/* for (i = 0, n = LIMIT; i < n && i < BUCKETS; i++) { KEY = i; VALUE = histogram[i]; BODY } */
static struct ir_node *lower_bucket_loop(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	struct position at = ast->position;
	struct ast *const *parts = ast->children.items;
	struct ir_node *statistic = lower_histogram(scope, parts[FOREACH_ARRAY]);
	int64_t count = statistic->variable->histogram.bucket_count;
	struct ir_variable *index =
		&scope_add_local(scope, compiler_named(compiler, "@index"), at)->ir;
	struct ir_variable *limit =
		&scope_add_local(scope, compiler_named(compiler, "@limit"), at)->ir;
	struct ir_variable *value = bound_variable(scope, parts[FOREACH_VALUE]);
	struct ir_node *wanted = lower_optional(scope, parts[FOREACH_LIMIT]);
	struct nodes body = { 0 };
	struct ir_node *goes_on;
	struct ir_node *step;

	if (ast->children.count != FOREACH_FIRST_KEY + 1 || ast->order->direction)
		compiler_fail(compiler, at,
			      "a foreach over a histogram has one key, and no sorting");
	list_push(&compiler->scratch, &body,
		  set_scalar(scope, at, bound_variable(scope, parts[FOREACH_FIRST_KEY]),
			     scalar(scope, at, index)));
	if (value)
		list_push(&compiler->scratch, &body,
			  set_scalar(
				  scope, at, value,
				  build_bucket(compiler, at, statistic, scalar(scope, at, index))));
	list_push(&compiler->scratch, &body, lower_statement(scope, parts[FOREACH_BODY]));
	goes_on = build_binary(compiler, at, OP_AND,
			       build_binary(compiler, at, OP_LESS, scalar(scope, at, index),
					    scalar(scope, at, limit)),
			       build_binary(compiler, at, OP_LESS, scalar(scope, at, index),
					    build_number(compiler, at, count)));
	step = build_assignment(compiler, at, OP_ADD, scalar(scope, at, index),
				build_number(compiler, at, 1));
	return build(compiler, IR_BLOCK, at,
		     NODES(set_scalar(scope, at, limit,
				      wanted ? wanted : build_number(compiler, at, count)),
			   set_scalar(scope, at, index, build_number(compiler, at, 0)),
			   build(compiler, IR_LOOP, at,
				 NODES(goes_on, build(compiler, IR_BLOCK, at, body), step))));
}

static struct ir_node *lower_foreach(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	struct ast *const *parts = ast->children.items;
	const struct ast *name = parts[FOREACH_ARRAY];
	size_t key_count = ast->children.count - FOREACH_FIRST_KEY;
	struct ir_foreach *loop = NEW(&compiler->program->arena, struct ir_foreach);
	struct ir_node *operands[2 + IR_MAX_KEYS] = { 0 };
	struct variable *array;
	struct ir_node *node;

	if (name->kind != AST_NAME)
		compiler_fail(compiler, name->position, "foreach needs an array or a histogram");
	array = scope_resolve(scope, name, key_count);
	if (name->children.count)
		scope_resolve(scope, name, name->children.count);
	array->is_read = true;
	*loop = *ast->order;
	loop->array = &array->ir;
	if (loop->extractor != EXTRACT_COUNT)
		mark_statistic(scope, array, name->position);
	array->ir.needs_variance |= loop->extractor == EXTRACT_VARIANCE;
	for (size_t index = 0; index < name->children.count; index++)
		operands[2 + index] = lower_optional(scope, name->children.items[index]);
	operands[1] = lower_optional(scope, parts[FOREACH_LIMIT]);
	loop->value = bound_variable(scope, parts[FOREACH_VALUE]);
	for (size_t index = 0; index < key_count; index++)
		loop->keys[index] = bound_variable(scope, parts[FOREACH_FIRST_KEY + index]);
	operands[0] = lower_statement(scope, parts[FOREACH_BODY]);
	node = build(compiler, IR_FOREACH, ast->position,
		     (struct nodes){ .items = operands, .count = 2 + key_count });
	node->foreach = loop;
	return node;
}

static struct ir_node *lower_return(struct scope *scope, const struct ast *ast)
{
	struct value value = { 0 };

	if (ast->children.items[0])
		value = lower_value(scope, ast->children.items[0]);
	if (value.pointee.is_known)
		scope->function->pointee = value.pointee;
	return build(scope->compiler, IR_RETURN, ast->position, NODES(value.node));
}

static struct ir_node *lower_delete(struct scope *scope, const struct ast *name)
{
	struct variable *variable = name->children.count ? NULL : scope_find(scope, name);

	if (!variable)
		variable = scope_resolve(scope, name, name->children.count);
	note_change(scope, variable, name, NULL);
	return build_access(scope->compiler, IR_DELETE, name->position, variable,
			    lower_children(scope, name, 0));
}

static struct ir_node *lower_try(struct scope *scope, const struct ast *ast)
{
	struct ir_node *body = lower_statement(scope, ast->children.items[0]);
	struct ir_variable *message = bound_variable(scope, ast->children.items[1]);
	struct ir_node *node = build(scope->compiler, IR_TRY, ast->position,
				     NODES(body, lower_statement(scope, ast->children.items[2])));

	node->variable = message;
	return node;
}

static struct ir_node *lower_by_kind(struct scope *scope, const struct ast *ast)
{
	switch (ast->kind) {
	case AST_BLOCK:
		return lower_block(scope, ast);
	case AST_IF:
	case AST_CHOICE:
		return lower_if(scope, ast);
	case AST_AND:
	case AST_OR:
		return lower_guarded(scope, ast);
	case AST_LOOP:
		return lower_loop(scope, ast);
	case AST_FOREACH:
		if (is_histogram(ast->children.items[FOREACH_ARRAY]))
			return lower_bucket_loop(scope, ast);
		return lower_foreach(scope, ast);
	case AST_BREAK:
		return build(scope->compiler, IR_BREAK, ast->position, NO_NODES);
	case AST_CONTINUE:
		return build(scope->compiler, IR_CONTINUE, ast->position, NO_NODES);
	case AST_NEXT:
		if (scope->function)
			return lower_next_overload(scope, ast->position);
		return build(scope->compiler, IR_RETURN, ast->position, NODES(NULL));
	case AST_RETURN:
		return lower_return(scope, ast);
	case AST_DELETE:
		return lower_delete(scope, ast->children.items[0]);
	case AST_TRY:
		return lower_try(scope, ast);
	case AST_ASSIGN:
	case AST_POSTFIX:
		return lower_assignment(scope, ast, false);
	default:
		return lower_expression(scope, ast);
	}
}

struct ir_node *lower_statement(struct scope *scope, const struct ast *ast)
{
	struct ir_node *node;

	if (!ast)
		return NULL;
	compiler_descend(scope->compiler, ast->position);
	node = lower_by_kind(scope, ast);
	compiler_ascend(scope->compiler);
	return node;
}
