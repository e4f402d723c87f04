/* $variables, casts and members, down to context slots and loads at fixed offsets. */
#include "lang/c_object.h"

static struct c_object lower_object(struct scope *scope, const struct ast *ast);

static __attribute__((format(printf, 3, 4))) struct c_object
unresolved(struct compiler *compiler, struct position position, const char *format, ...)
{
	struct ir_node *node = build(compiler, IR_UNRESOLVED, position, NO_NODES);
	AUTO_FREE char *message = NULL;
	va_list arguments;

	va_start(arguments, format);
	message = must_vformat(format, arguments);
	va_end(arguments);
	compiler_count_text(compiler, position, strlen(message));
	node->string = arena_copy_text(&compiler->scratch, message);
	return (struct c_object){ .node = node };
}

/* How many `$` at the end of a name ask for its text. */
static size_t text_depth(const struct ast *ast)
{
	const char *name = ast->symbol->name;
	size_t length = strlen(name);
	size_t depth = 0;

	while (depth + 1 < length && name[length - 1 - depth] == '$')
		depth++;
	return depth;
}

static const char *bare_name(struct compiler *compiler, const struct ast *ast)
{
	const char *name = ast->symbol->name;

	return compiler_symbol(compiler, name, strlen(name) - text_depth(ast))->name;
}

static const struct context_variable_list *variables_at(struct compiler *compiler,
							const struct probe_point *point)
{
	struct context_variable_list *kept = NEW(&compiler->scratch, struct context_variable_list);
	struct context_variable_list found = { 0 };

	compiler->environment->list_variables(compiler->environment->context, point, &found);
	kept->gap = found.gap;
	kept->variables.count = found.variables.count;
	kept->variables.items = (struct context_variable *)arena_copy(
		&compiler->scratch, found.variables.items,
		found.variables.count * sizeof(struct context_variable));
	vector_free(&found.variables);
	return kept;
}

const struct context_variable_list *scope_context_variables(struct scope *scope)
{
	scope->instance->uses_context = true;
	if (!scope->context_variables)
		scope->context_variables = variables_at(scope->compiler, scope->point);
	return scope->context_variables;
}

static const struct context_variable *find_variable(const struct context_variable_list *list,
						    const char *name)
{
	vector_for_each(variable, &list->variables)
		if (!strcmp(variable->name, name))
			return variable;
	return NULL;
}

static struct c_object variable_object(struct scope *scope, struct position position,
				       const struct context_variable *variable)
{
	struct compiler *compiler = scope->compiler;
	struct c_object object = { .type = variable->type };

	if (variable->is_constant) {
		object.node = build_constant(compiler, position, variable->constant);
	} else {
		object.node = build(compiler, IR_CONTEXT, position, NO_NODES);
		object.node->index = variable->slot;
	}
	if (variable->filter)
		object.node = lower_built_in(scope, variable->filter, position, NODES(object.node));
	return object;
}

/* An untyped number, or the object that a typed one points to. */
static struct c_object pointed_to(struct compiler *compiler, struct position position,
				  struct value value)
{
	const struct environment *environment = compiler->environment;
	struct pointee pointee = value.pointee;

	if (!pointee.is_known || value.node->kind == IR_UNRESOLVED)
		return (struct c_object){ .node = value.node };
	if (pointee.type_name && environment->find_type(environment->context, pointee.type_name,
							NULL, &pointee.type, compiler->err))
		return unresolved(compiler, position, "%s", compiler->err->message);
	return (struct c_object){ value.node, true, pointee.is_user, .type = pointee.type };
}

static struct c_object unknown_variable(struct scope *scope, const struct ast *ast,
					const char *name)
{
	struct compiler *compiler = scope->compiler;
	struct nearest nearest = { .wanted = name };
	struct buffer known = { 0 };

	if (scope->in_defined)
		return unresolved(compiler, ast->position, "%s", name);
	vector_for_each(variable, &scope_context_variables(scope)->variables) {
		buffer_printf(&known, " $%s", variable->name);
		nearest_consider(&nearest, compiler_format(compiler, "$%s", variable->name));
	}
	if (!known.count)
		buffer_printf(&known, " no variables");
	return unresolved(compiler, ast->position,
			  "%s has no variable %s%s\n  it has%s\n"
			  "  DWARF variables, such as a function's locals, are not supported",
			  scope->instance->match->name, name,
			  compiler_suggestion(compiler, &nearest), compiler_keep(compiler, &known));
}

/* What stands in for a $variable that the point lacks: the value that the call's entry had, or the
 * library's name for a system call's argument. */
static bool find_substitute(struct scope *scope, const struct ast *ast, struct value *value)
{
	struct compiler *compiler = scope->compiler;
	const struct environment *environment = compiler->environment;
	const char *name = bare_name(compiler, ast);
	const struct probe_point *entry;
	const struct ast *assigned = NULL;

	if (find_variable(scope_context_variables(scope), name + 1))
		return false;
	if (!ast->position.source->is_library) {
		assigned = find_alias_value(scope, compiler_format(compiler, "%s_uaddr", name + 1));
		assigned = assigned ? assigned : find_alias_value(scope, name + 1);
	}
	entry = environment->entry_point(environment->context, scope->point);
	if (entry && find_variable(variables_at(compiler, entry), name + 1))
		*value = lower_entry(scope, ast);
	else if (assigned && !text_depth(ast))
		*value = lower_value(scope, assigned);
	else
		return false;
	return true;
}

static struct c_object lower_variable(struct scope *scope, const struct ast *ast)
{
	const char *name = bare_name(scope->compiler, ast);
	const struct context_variable *variable;
	struct value substitute;

	if (!scope->instance || scope->is_condition)
		return unresolved(scope->compiler, ast->position,
				  "%s can only be used in a probe's handler", name);
	if (find_substitute(scope, ast, &substitute))
		return pointed_to(scope->compiler, ast->position, substitute);
	variable = find_variable(scope_context_variables(scope), name + 1);
	if (!variable)
		return unknown_variable(scope, ast, name);
	return variable_object(scope, ast->position, variable);
}

static const char *literal_argument(struct compiler *compiler, const struct ast *ast, size_t index)
{
	if (index >= ast->children.count)
		return NULL;
	if (ast->children.items[index]->kind != AST_STRING)
		compiler_fail(compiler, ast->children.items[index]->position,
			      "%s needs a literal string here", ast->symbol->name);
	return ast->children.items[index]->string;
}

static struct c_object lower_cast(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	const struct environment *environment = compiler->environment;
	const char *name = literal_argument(compiler, ast, 1);
	const char *module = literal_argument(compiler, ast, 2);
	struct c_object object = { lower_expression(scope, ast->children.items[0]), true,
				   .is_user = module && strchr("</", *module) && *module };

	if (environment->find_type(environment->context, name, module, &object.type, compiler->err))
		return unresolved(compiler, ast->children.items[1]->position, "%s",
				  compiler->err->message);
	return object;
}

static struct c_object lower_kernel_variable(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	const struct environment *environment = compiler->environment;
	const char *spelled = literal_argument(compiler, ast, 0);
	const char *name = compiler_format(compiler, "%.*s", (int)strcspn(spelled, "@"), spelled);
	struct c_object object = { .is_in_memory = true };
	const struct context_variable *variable = NULL;
	uint64_t address;

	if (scope->instance && ast->children.count == 1)
		variable = find_variable(scope_context_variables(scope), spelled);
	if (variable)
		return variable_object(scope, ast->position, variable);
	if (environment->find_kernel_variable(environment->context, name, &address, &object.type,
					      compiler->err))
		return unresolved(compiler, ast->position, "%s", compiler->err->message);
	object.node = build_number(compiler, ast->position, (int64_t)address);
	return object;
}

static struct c_object lower_member(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	struct c_object base = lower_object(scope, ast->children.items[0]);
	struct nearest nearest = { .wanted = bare_name(compiler, ast) };
	struct c_type type;

	if (base.node->kind == IR_UNRESOLVED)
		return base;
	while ((type = c_describe(compiler, base.type)).kind == C_POINTER || type.kind == C_ARRAY)
		base = c_object_target(compiler, ast->position, base);
	if (type.kind != C_STRUCT || !base.is_in_memory)
		return unresolved(compiler, ast->position,
				  "-> needs a pointer to a struct, but has a plain %s\n"
				  "  give it a type with @cast(VALUE, \"STRUCT\")->%s",
				  type.name, nearest.wanted);
	vector_for_each(member, &c_members(compiler, base.type)->members)
		if (!strcmp(member->name, nearest.wanted))
			return c_object_member(compiler, ast->position, base, member);
	vector_for_each(member, &c_members(compiler, base.type)->members)
		nearest_consider(&nearest, member->name);
	return unresolved(compiler, ast->position, "%s has no member %s%s", type.name,
			  nearest.wanted, compiler_suggestion(compiler, &nearest));
}

static bool is_at(const struct ast *ast, const char *name)
{
	return ast->kind == AST_AT && !strcmp(ast->symbol->name, name);
}

/* Whether the expression is itself an object, and not a number that points to one. */
static bool names_object(const struct ast *ast)
{
	return ast->kind == AST_CONTEXT || ast->kind == AST_MEMBER || is_at(ast, "@var") ||
	       (ast->kind == AST_SUBSCRIPT && !is_histogram(ast->children.items[0]));
}

static struct c_object lower_subscript(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	struct c_object base = lower_object(scope, ast->children.items[0]);
	struct ir_node *index = lower_expression(scope, ast->children.items[1]);
	bool is_object = names_object(ast->children.items[0]);
	struct c_type type;

	if (base.node->kind == IR_UNRESOLVED)
		return base;
	type = c_describe(compiler, base.type);
	if (type.kind == C_ARRAY || (type.kind == C_POINTER && is_object))
		base = c_object_target(compiler, ast->position, base);
	else if (is_object || !base.is_in_memory)
		return unresolved(compiler, ast->position,
				  "[] needs a pointer or an array, but has a plain %s", type.name);
	index = build_binary(
		compiler, ast->position, OP_MULTIPLY, index,
		build_number(compiler, ast->position, c_describe(compiler, base.type).bytes));
	base.node = build_binary(compiler, ast->position, OP_ADD, base.node, index);
	return base;
}

static struct c_object lower_object(struct scope *scope, const struct ast *ast)
{
	if (is_at(ast, "@cast") && ast->children.count >= 2)
		return lower_cast(scope, ast);
	if (!names_object(ast) || (ast->kind == AST_AT && !ast->children.count))
		return pointed_to(scope->compiler, ast->position, lower_value(scope, ast));
	if (ast->kind == AST_CONTEXT)
		return lower_variable(scope, ast);
	if (ast->kind == AST_MEMBER)
		return lower_member(scope, ast);
	if (ast->kind == AST_SUBSCRIPT)
		return lower_subscript(scope, ast);
	return lower_kernel_variable(scope, ast);
}

/* $$parms, $$vars, $$locals and $$return; NULL for another name. */
static struct ir_node *lower_summary(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	const char *name = bare_name(compiler, ast);
	bool wants_parameters = !strcmp(name, "$$parms") || !strcmp(name, "$$vars");
	bool wants_result = !strcmp(name, "$$return");
	const char *format = "";
	struct nodes values = { 0 };

	if (!wants_parameters && !wants_result && strcmp(name, "$$locals") != 0)
		return NULL;
	if (!wants_parameters && !wants_result)
		compiler_warn(
			compiler, ast->position,
			"$$locals is always empty: locals need DWARF, which scripts do not read");
	if (wants_parameters && scope_context_variables(scope)->gap)
		compiler_warn(compiler, ast->position, "%s leaves out parameters of %s: %s", name,
			      scope->instance->match->name, scope_context_variables(scope)->gap);
	vector_for_each(variable, &scope_context_variables(scope)->variables) {
		struct c_object object;

		if (!(wants_parameters && variable->is_parameter) &&
		    !(wants_result && !strcmp(variable->name, "return")))
			continue;
		object = variable_object(scope, ast->position, variable);
		format = compiler_format(compiler, "%s%s%s=%s", format, *format ? " " : "",
					 variable->name, text_depth(ast) ? "%s" : "%#x");
		list_push(&compiler->scratch, &values,
			  text_depth(ast)
				  ? c_object_text(scope, ast->position, object, text_depth(ast) > 1)
				  : c_object_read(compiler, ast->position, object).node);
	}
	return build_sprintf(compiler, ast->position, format, values);
}

static struct value address_of(struct compiler *compiler, struct position position,
			       struct c_object object)
{
	if (object.node->kind != IR_UNRESOLVED && (!object.is_in_memory || object.bit_count))
		object = unresolved(compiler, position, "this has no address");
	return (struct value){ object.node, { true, object.is_user, .type = object.type } };
}

struct value lower_c_value(struct scope *scope, const struct ast *ast)
{
	struct value value = { 0 };
	struct c_object object;

	if (ast->kind == AST_CONTEXT && scope->instance && !scope->is_condition) {
		value.node = lower_summary(scope, ast);
		if (value.node || find_substitute(scope, ast, &value))
			return value;
	}
	if (ast->kind == AST_ADDRESS)
		return address_of(scope->compiler, ast->position,
				  lower_object(scope, ast->children.items[0]));
	object = lower_object(scope, ast);
	if (is_at(ast, "@cast"))
		return address_of(scope->compiler, ast->position, object);
	if ((ast->kind == AST_CONTEXT || ast->kind == AST_MEMBER) && text_depth(ast)) {
		value.node = c_object_text(scope, ast->position, object, text_depth(ast) > 1);
		return value;
	}
	return c_object_read(scope->compiler, ast->position, object);
}
