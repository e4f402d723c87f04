/* The operators that are written like calls, after an @. */
#include "lang/lower.h"
#include "lang/parser.h"

static struct value lower_defined(struct scope *scope, const struct ast *ast)
{
	const struct ast *operand = ast->children.items[0];
	bool was_asking = scope->in_defined;
	bool is_defined;

	scope->in_defined = true;
	if (operand->kind == AST_NAME)
		is_defined = scope_find(scope, operand);
	else
		is_defined = !find_unresolved(lower_expression(scope, operand));
	scope->in_defined = was_asking;
	return (struct value){ .node = build_number(scope->compiler, ast->position, is_defined) };
}

static struct value lower_at_entry(struct scope *scope, const struct ast *ast)
{
	return lower_entry(scope, ast->children.items[0]);
}

static struct value lower_const(struct scope *scope, const struct ast *ast)
{
	const struct environment *environment = scope->compiler->environment;
	const struct ast *name = ast->children.items[0];
	struct ir_node *node = build_number(scope->compiler, ast->position, 0);

	if (name->kind != AST_STRING)
		compiler_fail(scope->compiler, name->position, "@const needs a literal string");
	if (!environment->find_enumerator(environment->context, name->string, &node->number)) {
		node->kind = IR_UNRESOLVED;
		node->string = compiler_format(
			scope->compiler,
			"the kernel has no enumerator %s\n"
			"  @const cannot see C macros, which would need embedded C; write the number",
			name->string);
	}
	return (struct value){ .node = node };
}

static struct value lower_dereference(struct scope *scope, const struct ast *ast)
{
	const struct ast *size = ast->children.items[0];
	struct ir_node *node;

	if (size->kind != AST_NUMBER ||
	    (size->number != 1 && size->number != 2 && size->number != 4 && size->number != 8))
		compiler_fail(scope->compiler, size->position, "the size must be 1, 2, 4 or 8");
	node = build(scope->compiler, IR_LOAD, ast->position, lower_children(scope, ast, 1));
	node->load.bytes = size->number;
	node->load.is_user = !strcmp(ast->symbol->name, "@uderef");
	return (struct value){ .node = node };
}

static struct value lower_extractor(struct scope *scope, const struct ast *ast)
{
	struct ir_node *statistic = lower_statistic(scope, ast->children.items[0]);
	struct ir_node *node = build(scope->compiler, IR_EXTRACT, ast->position, NODES(statistic));

	extractor_named(ast->symbol->name, &node->extractor);
	statistic->variable->needs_variance |= node->extractor == EXTRACT_VARIANCE;
	return (struct value){ .node = node };
}

static const struct {
	const char *name;
	size_t min;
	size_t max;
	const char *arguments;
	struct value (*lower)(struct scope *scope, const struct ast *ast);
} operators[] = {
	{ "@count", 1, 1, "statistic", lower_extractor },
	{ "@sum", 1, 1, "statistic", lower_extractor },
	{ "@min", 1, 1, "statistic", lower_extractor },
	{ "@max", 1, 1, "statistic", lower_extractor },
	{ "@avg", 1, 1, "statistic", lower_extractor },
	/* The second argument tunes SystemTap's estimate, and is not needed here. */
	{ "@variance", 1, 2, "statistic", lower_extractor },
	{ "@defined", 1, 1, "expression", lower_defined },
	{ "@entry", 1, 1, "expression", lower_at_entry },
	{ "@const", 1, 1, "\"NAME\"", lower_const },
	{ "@kderef", 2, 2, "size, address", lower_dereference },
	{ "@uderef", 2, 2, "size, address", lower_dereference },
	{ "@cast", 2, 3, "address, \"type\"", lower_c_value },
	{ "@var", 1, 2, "\"name\"", lower_c_value },
};

struct value lower_at(struct scope *scope, const struct ast *ast)
{
	const char *name = ast->symbol->name;

	for (size_t index = 0; index < ARRAY_LENGTH(operators); index++) {
		if (strcmp(name, operators[index].name) != 0)
			continue;
		if (ast->children.count < operators[index].min ||
		    ast->children.count > operators[index].max)
			compiler_fail(scope->compiler, ast->position, "expected %s(%s)", name,
				      operators[index].arguments);
		return operators[index].lower(scope, ast);
	}
	if (is_histogram(ast))
		compiler_fail(scope->compiler, ast->position,
			      "a histogram can only be given to print or println, indexed, or "
			      "used in foreach");
	compiler_fail(scope->compiler, ast->position, "%s is not supported", name);
}
