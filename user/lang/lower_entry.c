/* @entry. A second handler, at the call's entry, saves each value in an array; the return's handler
 * first moves them into locals. A call is identified by a key, which is its thread or, in user
 * code, its function and its stack frame; and by its depth among the calls with that key:
 *
 *   entry:   if (!(call = __call_key())) next            if (!__call_may_nest()) delete
 * depths[call]            depth = ++depths[call]; saved[call, depth] = EXPRESSION   return:  call =
 * __call_key(); depth = depths[call]; if (!depth) next            if (depth == 1) delete
 * depths[call] else depths[call]--            if (!([call, depth] in saved)) next            value
 * = saved[call, depth]; delete saved[call, depth]
 *
 * Calls that never return leave their elements behind, so the arrays wrap. */
#include "lang/lower.h"

struct saved_value {
	const struct ast *expression;
	struct variable *array;
};

static struct variable *new_array(struct compiler *compiler, struct position position,
				  uint32_t key_count)
{
	struct variable *array =
		variable_new(compiler, compiler_named(compiler, "@entry"), position, true);

	array->ir.key_count = key_count;
	array->ir.holds_calls = true;
	array->ir.wraps = true;
	array->is_read = array->is_written = true;
	return array;
}

/* The compiler itself puts an & before a global of user code, anew for each point. */
static bool is_same_expression(const struct ast *first, const struct ast *second)
{
	return first == second || (first->kind == AST_ADDRESS && second->kind == AST_ADDRESS &&
				   first->children.items[0] == second->children.items[0]);
}

static struct variable *array_for(struct compiler *compiler, struct probe *probe,
				  const struct ast *expression)
{
	struct saved_value *saved;

	vector_for_each(known, &probe->saved_values)
		if (is_same_expression((*known)->expression, expression))
			return (*known)->array;
	saved = NEW(&compiler->scratch, struct saved_value);
	*saved = (struct saved_value){ expression, new_array(compiler, expression->position, 2) };
	list_push(&compiler->scratch, &probe->saved_values, saved);
	return saved->array;
}

/* A local whose name no script can spell. */
static struct ir_node *hidden(struct scope *scope, const char *name)
{
	struct position at = scope->instance->ir.position;
	struct ast ast = { AST_NAME, .position = at,
			   .symbol = compiler_named(scope->compiler, name) };
	struct variable *local = scope_resolve(scope, &ast, 0);

	uses_of(local)->is_read = uses_of(local)->is_written = true;
	return build_access(scope->compiler, IR_VARIABLE, at, local, NO_NODES);
}

static struct ir_node *depth_element(struct scope *scope, enum ir_kind kind)
{
	return build_access(scope->compiler, kind, scope->instance->ir.position,
			    scope->instance->probe->call_depths, NODES(hidden(scope, "@call")));
}

static struct ir_node *saved_element(struct scope *scope, enum ir_kind kind, struct variable *array)
{
	struct ir_node *call = hidden(scope, "@call");

	return build_access(scope->compiler, kind, array->ir.position, array,
			    NODES(call, hidden(scope, "@depth")));
}

static void add_assignment(struct scope *scope, struct nodes *statements, struct ir_node *target,
			   struct ir_node *value)
{
	list_push(&scope->compiler->scratch, statements,
		  build_assignment(scope->compiler, target->position, OP_SET, target, value));
}

static struct ir_node *count_call(struct scope *scope, enum ir_operator op)
{
	struct position at = scope->instance->ir.position;

	return build_assignment(scope->compiler, at, op, depth_element(scope, IR_VARIABLE),
				build_number(scope->compiler, at, 1));
}

static struct ir_node *if_equal(struct scope *scope, struct ir_node *value, int64_t number,
				struct ir_node *then, struct ir_node *otherwise)
{
	struct compiler *compiler = scope->compiler;
	struct position at = scope->instance->ir.position;
	struct ir_node *test =
		build_binary(compiler, at, OP_EQUAL, value, build_number(compiler, at, number));

	return build(compiler, IR_IF, at, NODES(test, then, otherwise));
}

static void leave_if_zero(struct scope *scope, struct nodes *statements, struct ir_node *value)
{
	struct ir_node *leave = build(scope->compiler, IR_RETURN, value->position, NODES(NULL));

	list_push(&scope->compiler->scratch, statements, if_equal(scope, value, 0, leave, NULL));
}

static void begin_saving(struct scope *scope, struct scope *entry)
{
	struct compiler *compiler = scope->compiler;
	struct probe *probe = scope->instance->probe;
	struct nodes *fetches = &scope->instance->fetches;
	struct position at = probe->position;

	if (!probe->call_depths)
		probe->call_depths = new_array(compiler, at, 1);
	add_assignment(entry, &entry->statements, hidden(entry, "@call"),
		       lower_built_in(entry, "__call_key", at, NO_NODES));
	leave_if_zero(entry, &entry->statements, hidden(entry, "@call"));
	list_push(&compiler->scratch, &entry->statements,
		  if_equal(entry, lower_built_in(entry, "__call_may_nest", at, NO_NODES), 0,
			   depth_element(entry, IR_DELETE), NULL));
	add_assignment(entry, &entry->statements, hidden(entry, "@depth"),
		       count_call(entry, OP_ADD));

	add_assignment(scope, fetches, hidden(scope, "@call"),
		       lower_built_in(scope, "__call_key", at, NO_NODES));
	add_assignment(scope, fetches, hidden(scope, "@depth"), depth_element(scope, IR_VARIABLE));
	leave_if_zero(scope, fetches, hidden(scope, "@depth"));
	list_push(&compiler->scratch, fetches,
		  if_equal(scope, hidden(scope, "@depth"), 1, depth_element(scope, IR_DELETE),
			   count_call(scope, OP_SUBTRACT)));
}

static struct scope *entry_scope(struct scope *scope)
{
	const struct environment *environment = scope->compiler->environment;
	struct instance *instance = scope->instance;
	const struct probe_point *point;

	if (!instance || scope->is_condition)
		return NULL;
	instance->uses_context = true;
	point = environment->entry_point(environment->context, scope->point);
	if (point && !instance->entry)
		instance->entry =
			scope_for_handler(scope->compiler, instance->probe, instance->match, point);
	return instance->entry;
}

static void save(struct scope *scope, const struct ast *expression, struct ir_node *value,
		 const char *local)
{
	struct variable *array = array_for(scope->compiler, scope->instance->probe, expression);
	struct nodes *fetches = &scope->instance->fetches;
	struct scope *entry = scope->instance->entry;

	if (!entry->statements.count)
		begin_saving(scope, entry);
	add_assignment(entry, &entry->statements, saved_element(entry, IR_VARIABLE, array), value);
	leave_if_zero(scope, fetches, saved_element(scope, IR_CONTAINS, array));
	add_assignment(scope, fetches, hidden(scope, local),
		       saved_element(scope, IR_VARIABLE, array));
	list_push(&scope->compiler->scratch, fetches, saved_element(scope, IR_DELETE, array));
}

struct value lower_entry(struct scope *scope, const struct ast *expression)
{
	struct compiler *compiler = scope->compiler;
	struct scope *entry = entry_scope(scope);
	struct ast local = { AST_NAME, .position = expression->position };
	struct value value = { 0 };

	if (!entry) {
		value.node = build(compiler, IR_UNRESOLVED, expression->position, NO_NODES);
		value.node->string = "@entry can only be used in the handler of a .return probe";
		return value;
	}
	entry->is_entry = true;
	entry->in_defined = scope->in_defined;
	value = lower_value(entry, expression);
	if (scope->in_defined || find_unresolved(value.node))
		return value;
	/* A $variable is saved once, however often it is used. */
	local.symbol = compiler_named(
		compiler,
		expression->kind == AST_CONTEXT
			? compiler_format(compiler, "@entry%s", expression->symbol->name)
			: compiler_format(compiler, "@entry%zu", scope->body->locals.count));
	if (!scope_find(scope, &local))
		save(scope, expression, value.node, local.symbol->name);
	value.node = hidden(scope, local.symbol->name);
	value.node->position = expression->position;
	return value;
}

void finish_entry(struct scope *scope)
{
	struct instance *instance = scope->instance;

	if (!instance->fetches.count)
		return;
	scope_finish_handler(instance->entry);
	vector_for_each(statement, &scope->statements)
		list_push(&scope->compiler->scratch, &instance->fetches, *statement);
	scope->statements = instance->fetches;
}
