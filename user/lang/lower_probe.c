/* A handler is the conditions, the prologues, the probe's body and the epilogues, in one scope. */
#include "lang/lower.h"

static void mention_all(struct compiler *compiler, const struct ast *ast)
{
	if (!ast || (ast->kind == AST_AT && !strcmp(ast->symbol->name, "@entry")))
		return;
	if (ast->kind == AST_NAME)
		ast->symbol->mention = compiler->mention;
	vector_for_each(child, &ast->children)
		mention_all(compiler, *child);
}

static const struct ast *without_guard(const struct ast *statement)
{
	if (statement->kind == AST_IF && statement->children.items[0]->kind == AST_AT &&
	    !statement->children.items[2])
		return statement->children.items[1];
	return statement;
}

struct symbol *offered_name(const struct ast *statement)
{
	const struct ast *target;

	statement = without_guard(statement);
	if (statement->kind != AST_ASSIGN || statement->op != OP_SET ||
	    !source_is_built_in(statement->position.source))
		return NULL;
	target = statement->children.items[0];
	return target->kind == AST_NAME && !target->children.count ? target->symbol : NULL;
}

const struct ast *find_alias_value(const struct scope *scope, const char *name)
{
	const struct symbol *symbol = compiler_named(scope->compiler, name);
	const struct ast *value = NULL;

	for (const struct step *step = scope->instance->match->steps; step->alias;
	     step = step->outer)
		vector_for_each(statement, &step->alias->definition->body->children)
			if (offered_name(*statement) == symbol && (*statement)->kind == AST_ASSIGN)
				value = (*statement)->children.items[1];
	return value;
}

struct statement_list {
	VECTOR(const struct ast *) statements;
};

/* Lists the prologues' statements from last to first. Most of the library's set a variable that
 * the script never mentions; leaving them out here saves looking up their functions and types. */
static void list_prologues(struct compiler *compiler, const struct step *step,
			   struct statement_list *list)
{
	const struct ast *body;

	if (!step->alias)
		return;
	body = step->alias->definition->body;
	if (step->alias->is_epilogue)
		mention_all(compiler, body);
	list_prologues(compiler, step->outer, list);
	for (size_t index = step->alias->is_epilogue ? 0 : body->children.count; index--;) {
		const struct ast *statement = body->children.items[index];
		const struct symbol *offered = offered_name(statement);

		if (offered && offered->mention != compiler->mention)
			continue;
		mention_all(compiler, statement);
		list_push(&compiler->scratch, &list->statements, statement);
	}
}

static void add_statement(struct scope *scope, const struct ast *statement)
{
	list_push(&scope->compiler->scratch, &scope->statements, lower_statement(scope, statement));
}

static void add_epilogues(struct scope *scope, const struct step *step)
{
	if (!step || !step->alias)
		return;
	add_epilogues(scope, step->outer);
	if (step->alias->is_epilogue)
		add_statement(scope, step->alias->definition->body);
}

static void add_condition(struct scope *scope, const struct ast *condition)
{
	struct compiler *compiler = scope->compiler;
	struct position at = condition->position;
	struct ir_node *fails;

	scope->is_condition = true;
	fails = build_binary(compiler, at, OP_EQUAL, build_number(compiler, at, 0),
			     lower_expression(scope, condition));
	scope->is_condition = false;
	list_push(&compiler->scratch, &scope->statements,
		  build(compiler, IR_IF, at,
			NODES(fails, build(compiler, IR_RETURN, at, NODES(NULL)), NULL)));
}

struct scope *scope_for_handler(struct compiler *compiler, struct probe *probe,
				const struct match *match, const struct probe_point *point)
{
	struct instance *instance = NEW(&compiler->program->arena, struct instance);
	struct scope *scope = NEW(&compiler->scratch, struct scope);

	instance->ir.position = probe->position;
	instance->probe = probe;
	instance->match = match;
	list_push(&compiler->program->arena, &instance->ir.sites,
		  (struct ir_site){ point, match->name, NULL });
	*scope = (struct scope){ compiler, &instance->ir.body, .instance = instance,
				 .point = point };
	return scope;
}

void scope_finish_handler(struct scope *scope)
{
	struct compiler *compiler = scope->compiler;

	scope->body->code =
		build(compiler, IR_BLOCK, scope->instance->ir.position, scope->statements);
	list_push(&compiler->scratch, &compiler->instances, scope->instance);
}

static struct instance *lower_match(struct compiler *compiler, struct probe *probe,
				    const struct match *match)
{
	struct scope *scope = scope_for_handler(compiler, probe, match, match->point);
	struct statement_list prologues = { 0 };

	compiler->mention++;
	mention_all(compiler, probe->body);
	list_prologues(compiler, match->steps, &prologues);
	for (const struct step *step = match->steps; step; step = step->outer)
		if (step->written->condition)
			add_condition(scope, step->written->condition);
	while (prologues.statements.count)
		add_statement(scope, prologues.statements.items[--prologues.statements.count]);
	/* A handler is free to ignore the variables that a prologue sets. */
	vector_for_each(local, &scope->body->locals)
		uses_of(variable_of(*local))->is_read = true;
	add_statement(scope, probe->body);
	add_epilogues(scope, match->steps);
	finish_entry(scope);
	scope_finish_handler(scope);
	return scope->instance;
}

void lower_probe(struct compiler *compiler, struct probe *probe)
{
	struct matches matches = match_points(compiler, &probe->points);
	struct instance *last = NULL;

	vector_for_each(match, &matches) {
		if (last && !last->uses_context && last->match->steps == match->steps &&
		    last->match->point->group == match->point->group)
			list_push(&compiler->program->arena, &last->ir.sites,
				  (struct ir_site){ match->point, match->name, NULL });
		else
			last = lower_match(compiler, probe, match);
	}
}
