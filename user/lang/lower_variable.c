/* Names of variables, and the shapes that their uses give them. */
#include "base/text.h"
#include "lang/library.h"
#include "lang/lower.h"

enum {
	LOG_BUCKETS = 128,
};

static struct variable *family_of(struct compiler *compiler, struct probe *probe,
				  const struct variable *local)
{
	vector_for_each(family, &probe->families)
		if ((*family)->symbol == local->symbol)
			return *family;
	list_push(&compiler->scratch, &probe->families,
		  variable_new(compiler, local->symbol, local->ir.position, false));
	return *vector_last(&probe->families);
}

struct variable *scope_add_local(struct scope *scope, struct symbol *symbol,
				 struct position position)
{
	struct compiler *compiler = scope->compiler;
	struct variable *local = variable_new(compiler, symbol, position, false);

	if (scope->body->locals.count == MAX_LOCALS)
		compiler_fail(compiler, position,
			      "a handler or function can have at most %d locals", MAX_LOCALS);
	if (scope->instance)
		local->family = family_of(compiler, scope->instance->probe, local);
	list_push(&compiler->program->arena, &scope->body->locals, &local->ir);
	return local;
}

/* The library never sees a script's globals, so that a prologue cannot overwrite one. */
static struct variable *find_global(struct compiler *compiler, const struct ast *name)
{
	vector_for_each(global, &name->symbol->globals)
		if ((*global)->ir.position.source == name->position.source)
			return *global;
	library_search(compiler, name->symbol, DEFINES_GLOBAL);
	vector_for_each(global, &name->symbol->globals)
		if ((*global)->ir.position.source->is_library && !(*global)->is_private)
			return *global;
	return NULL;
}

struct variable *scope_find(struct scope *scope, const struct ast *name)
{
	struct variable *global;

	if (scope->function)
		vector_for_each(parameter, &scope->function->parameters)
			if ((*parameter)->symbol == name->symbol)
				return *parameter;
	global = find_global(scope->compiler, name);
	if (global || scope->is_condition)
		return global;
	vector_for_each(local, &scope->body->locals)
		if (variable_of(*local)->symbol == name->symbol)
			return variable_of(*local);
	return NULL;
}

void suggest_globals(const struct compiler *compiler, struct nearest *nearest)
{
	vector_for_each(global, &compiler->globals)
		if (!(*global)->ir.position.source->is_library && *(*global)->ir.name != '@')
			nearest_consider(nearest, (*global)->ir.name);
}

static void fail_undeclared(struct compiler *compiler, const struct ast *name, const char *what)
{
	struct nearest nearest = { .wanted = name->symbol->name };

	suggest_globals(compiler, &nearest);
	compiler_fail(compiler, name->position,
		      "%s must be a global: declare it with `global %s`%s", what, nearest.wanted,
		      compiler_suggestion(compiler, &nearest));
}

static const char *describe_shape(struct compiler *compiler, size_t key_count)
{
	if (!key_count)
		return "no key";
	return compiler_format(compiler, "%zu key%s", key_count, key_count > 1 ? "s" : "");
}

static void check_shape(struct compiler *compiler, struct variable *global,
			struct position position, size_t key_count)
{
	struct buffer first = { 0 };

	if (key_count > IR_MAX_KEYS)
		compiler_fail(compiler, position, "an array can have at most %d keys", IR_MAX_KEYS);
	if (!key_count && (global->ir.capacity || global->ir.wraps))
		compiler_fail(compiler, position, "%s is declared as an array, and needs a key",
			      global->ir.name);
	if (!global->shaped_at.source) {
		global->shaped_at = position;
		global->ir.key_count = key_count;
	}
	if (global->ir.key_count == key_count)
		return;
	position_append(&first, global->shaped_at);
	compiler_fail(compiler, position, "%s has %s here, but %s at %s", global->ir.name,
		      describe_shape(compiler, key_count),
		      describe_shape(compiler, global->ir.key_count),
		      compiler_keep(compiler, &first));
}

struct variable *scope_resolve(struct scope *scope, const struct ast *name, size_t key_count)
{
	struct variable *variable = scope_find(scope, name);

	if (variable && variable->ir.is_global)
		check_shape(scope->compiler, variable, name->position, key_count);
	else if (key_count)
		fail_undeclared(scope->compiler, name, "an array");
	else if (scope->is_condition)
		fail_undeclared(scope->compiler, name, "a variable in a probe point's condition");
	return variable ? variable : scope_add_local(scope, name->symbol, name->position);
}

struct ir_node *lower_element(struct scope *scope, const struct ast *ast)
{
	struct variable *variable;

	if (ast->kind != AST_NAME)
		compiler_fail(scope->compiler, ast->position,
			      "expected a variable or an element of an array");
	vector_for_each(key, &ast->children)
		if (!*key)
			compiler_fail(scope->compiler, ast->position,
				      "a key can be * only with in, delete and foreach");
	variable = scope_resolve(scope, ast, ast->children.count);
	return build_access(scope->compiler, IR_VARIABLE, ast->position, variable,
			    lower_children(scope, ast, 0));
}

static bool is_own_tid(struct scope *scope, const struct ast *ast)
{
	const struct variable *variable =
		ast && ast->kind == AST_NAME ? scope_find(scope, ast) : NULL;

	if (variable)
		return variable->holds_tid && !variable->ir.is_global;
	return ast && ast->kind == AST_CALL && !strcmp(ast->symbol->name, "tid");
}

void note_change(struct scope *scope, struct variable *variable, const struct ast *target,
		 const struct ast *value)
{
	bool is_own = !target->children.count;

	vector_for_each(key, &target->children)
		is_own |= is_own_tid(scope, *key);
	variable->ir.has_shared_keys |= !is_own;
	variable->holds_tid =
		(variable->holds_tid || !variable->is_assigned) && is_own_tid(scope, value);
	variable->is_assigned = true;
}

void mark_statistic(struct scope *scope, struct variable *variable, struct position position)
{
	struct ast name = { .position = position, .symbol = variable->symbol };

	if (!variable->ir.is_global)
		fail_undeclared(scope->compiler, &name, "a statistic");
	if (variable->types->type && variable->types->type != TYPE_STATISTIC)
		compiler_fail(scope->compiler, position,
			      "%s is declared with a type or a value, so it cannot be a statistic",
			      variable->ir.name);
	variable->types->type = TYPE_STATISTIC;
}

struct ir_node *lower_statistic(struct scope *scope, const struct ast *ast)
{
	struct ir_node *node = lower_element(scope, ast);

	mark_statistic(scope, variable_of(node->variable), ast->position);
	variable_of(node->variable)->is_read = true;
	return node;
}

bool is_histogram(const struct ast *ast)
{
	return ast->kind == AST_AT && text_starts_with(ast->symbol->name, "@hist_");
}

static struct ir_histogram linear_shape(struct scope *scope, const struct ast *ast)
{
	struct nodes limits = lower_children(scope, ast, 1);
	struct ir_histogram shape = { .kind = HISTOGRAM_LINEAR };
	uint64_t steps;

	vector_for_each(limit, &limits)
		if ((*limit)->kind != IR_NUMBER)
			compiler_fail(scope->compiler, (*limit)->position,
				      "a histogram's limits must be literal numbers");
	shape.low = limits.items[0]->number;
	shape.high = limits.items[1]->number;
	shape.width = limits.items[2]->number;
	if (shape.width < 1 || shape.high < shape.low)
		compiler_fail(scope->compiler, ast->position,
			      "@hist_linear(s, low, high, width) needs low <= high and width > 0");
	steps = ((uint64_t)shape.high - shape.low) / shape.width;
	if (steps > IR_MAX_BUCKETS - 3)
		compiler_fail(scope->compiler, ast->position,
			      "this histogram has more than %d buckets; make them wider",
			      IR_MAX_BUCKETS);
	shape.bucket_count = steps + 3;
	return shape;
}

struct ir_node *lower_histogram(struct scope *scope, const struct ast *ast)
{
	bool is_linear = !strcmp(ast->symbol->name, "@hist_linear");
	struct ir_histogram shape = { .kind = HISTOGRAM_LOG, .bucket_count = LOG_BUCKETS };
	struct ir_histogram *known;
	struct ir_node *node;

	if (ast->children.count != (is_linear ? 4 : 1))
		compiler_fail(scope->compiler, ast->position, "expected %s",
			      is_linear ? "@hist_linear(statistic, low, high, width)"
					: "@hist_log(statistic)");
	if (is_linear)
		shape = linear_shape(scope, ast);
	node = lower_statistic(scope, ast->children.items[0]);
	known = &node->variable->histogram;
	if (known->kind && (known->kind != shape.kind || known->low != shape.low ||
			    known->high != shape.high || known->width != shape.width))
		compiler_fail(scope->compiler, ast->position,
			      "%s already has a histogram of another shape; use a second statistic",
			      node->variable->name);
	*known = shape;
	return node;
}

struct ir_node *build_bucket(struct compiler *compiler, struct position position,
			     struct ir_node *statistic, struct ir_node *index)
{
	struct ir_node *node = build(compiler, IR_EXTRACT, position, NODES(statistic, index));

	node->extractor = EXTRACT_BUCKET;
	return node;
}
