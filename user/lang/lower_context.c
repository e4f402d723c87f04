/* $variables, casts and members, down to context slots and loads at fixed offsets. */
#include "base/text.h"
#include "lang/c_object.h"

static struct c_object lower_object(struct scope *scope, const struct ast *ast);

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
		return c_object_unresolved(compiler, position, "%s", compiler->err->message);
	return (struct c_object){ value.node, true, pointee.space, .type = pointee.type };
}

static struct c_object unknown_variable(struct scope *scope, const struct ast *ast,
					const char *name)
{
	struct compiler *compiler = scope->compiler;
	struct nearest nearest = { .wanted = name };
	const char *gap = scope_context_variables(scope)->gap;
	struct buffer known = { 0 };

	if (scope->in_defined)
		return c_object_unresolved(compiler, ast->position, "%s", name);
	vector_for_each(variable, &scope_context_variables(scope)->variables) {
		buffer_printf(&known, " $%s", variable->name);
		nearest_consider(&nearest, compiler_format(compiler, "$%s", variable->name));
	}
	if (!known.count)
		buffer_printf(&known, " no variables");
	if (!gap && !scope->point->is_in_user_code)
		gap = "DWARF variables, such as a function's locals, are read only in user code";
	return c_object_unresolved(
		compiler, ast->position, "%s has no variable %s%s\n  it has%s%s%s",
		scope->instance->match->name, name, compiler_suggestion(compiler, &nearest),
		compiler_keep(compiler, &known), gap ? "\n  " : "", gap ? gap : "");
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
	if (!source_is_built_in(ast->position.source)) {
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

/* Only at the entry does the pc tell where the file is loaded, so a return's handler has the
 * address from there. Returns false, with the compiler's error set, if there is no such global. */
static bool find_user_global(struct scope *scope, const struct ast *ast, const char *name,
			     const char *path, struct c_object *object)
{
	struct compiler *compiler = scope->compiler;
	const struct environment *environment = compiler->environment;
	const struct probe_point *entry =
		environment->entry_point(environment->context, scope->point);
	struct context_variable *global = NEW(&compiler->scratch, struct context_variable);
	struct ast *address = NEW(&compiler->scratch, struct ast);

	if (environment->find_user_variable(environment->context, entry ? entry : scope->point,
					    name, path, global, compiler->err))
		return false;
	*object = c_object_of_variable(scope, ast->position, global);
	if (!entry || !object->is_in_memory)
		return true;
	*address = (struct ast){ AST_ADDRESS, .position = ast->position };
	list_push(&compiler->scratch, &address->children, (struct ast *)ast);
	object->node = lower_entry(scope, address).node;
	return true;
}

static struct c_object lower_variable(struct scope *scope, const struct ast *ast)
{
	const char *name = bare_name(scope->compiler, ast);
	const struct context_variable *variable;
	struct value substitute;
	struct c_object global;

	if (!scope->instance || scope->is_condition)
		return c_object_unresolved(scope->compiler, ast->position,
					   "%s can only be used in a probe's handler", name);
	if (find_substitute(scope, ast, &substitute))
		return pointed_to(scope->compiler, ast->position, substitute);
	variable = find_variable(scope_context_variables(scope), name + 1);
	if (variable)
		return c_object_of_variable(scope, ast->position, variable);
	if (scope->point->is_in_user_code && find_user_global(scope, ast, name + 1, NULL, &global))
		return global;
	return unknown_variable(scope, ast, name);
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

static bool is_in_user_code(const struct scope *scope)
{
	return scope->instance && !scope->is_condition && scope->point->is_in_user_code;
}

/* Without a module, a probe in user code means its file's type if there is one. A kernel type may
 * then describe either kind of memory. */
static struct c_object lower_cast(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	const struct environment *environment = compiler->environment;
	const char *name = literal_argument(compiler, ast, 1);
	const char *module = literal_argument(compiler, ast, 2);
	struct position at = ast->children.items[1]->position;
	struct value address = lower_value(scope, ast->children.items[0]);
	bool is_path = module && !strchr(module, '<') && strchr(module, '/');
	bool may_be_user = !module && !source_is_built_in(at.source) &&
			   !(address.pointee.is_known && address.pointee.space == SPACE_KERNEL);
	struct c_object object = { address.node, true, .space = SPACE_USER };
	const char *user_failure = NULL;

	if (is_path || (may_be_user && is_in_user_code(scope))) {
		if (scope->instance)
			scope->instance->uses_context = true;
		if (!environment->find_user_type(environment->context, scope->point, name, module,
						 &object.type, compiler->err))
			return object;
		user_failure = compiler_format(compiler, "%s", compiler->err->message);
	}
	object.space = user_failure ? SPACE_EITHER : SPACE_KERNEL;
	if (is_path ||
	    environment->find_type(environment->context, name, module, &object.type, compiler->err))
		return c_object_unresolved(compiler, at, "%s",
					   user_failure ? user_failure : compiler->err->message);
	return object;
}

static struct c_object lower_at_var(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	const struct environment *environment = compiler->environment;
	const char *spelled = literal_argument(compiler, ast, 0);
	const char *module = literal_argument(compiler, ast, 1);
	const char *name = compiler_format(compiler, "%.*s", (int)strcspn(spelled, "@"), spelled);
	bool is_path = module && strchr(module, '/');
	struct c_object object = { .is_in_memory = true };
	const struct context_variable *variable = NULL;
	const char *user_failure = NULL;
	uint64_t address;

	if (scope->instance && (!module || is_path))
		variable = find_variable(scope_context_variables(scope), spelled);
	if (variable && !module)
		return c_object_of_variable(scope, ast->position, variable);
	if (is_in_user_code(scope) && (!module || is_path) &&
	    !source_is_built_in(ast->position.source)) {
		if (find_user_global(scope, ast, spelled, module, &object))
			return object;
		user_failure = compiler_format(compiler, "%s", compiler->err->message);
	} else if (is_path) {
		user_failure =
			"@var can read a program's variable only in the handler of a probe in its code";
	}
	if (is_path || environment->find_kernel_variable(environment->context, name, &address,
							 &object.type, compiler->err))
		return c_object_unresolved(compiler, ast->position, "%s",
					   user_failure ? user_failure : compiler->err->message);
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
	for (size_t depth = 0;
	     (type = c_describe(compiler, base.type)).kind == C_POINTER || type.kind == C_ARRAY;) {
		compiler_check_depth(compiler, ast->position, depth++);
		base = c_object_target(compiler, ast->position, base);
	}
	if (type.kind != C_STRUCT || (!base.is_in_memory && !base.scattered))
		return c_object_unresolved(compiler, ast->position,
					   "-> needs a pointer to a struct, but has a plain %s\n"
					   "  give it a type with @cast(VALUE, \"STRUCT\")->%s",
					   type.name, nearest.wanted);
	vector_for_each(member, &c_members(compiler, base.type)->members)
		if (!strcmp(member->name, nearest.wanted))
			return c_object_member(compiler, ast->position, base, member);
	vector_for_each(member, &c_members(compiler, base.type)->members)
		nearest_consider(&nearest, member->name);
	return c_object_unresolved(compiler, ast->position, "%s has no member %s%s", type.name,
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
	if (type.kind == C_ARRAY && base.scattered && index->kind == IR_NUMBER &&
	    index->number >= 0 && index->number < type.bytes) {
		base.type = type.target;
		base.bit_offset += 8 * index->number * c_describe(compiler, type.target).bytes;
		return base;
	}
	if (type.kind == C_ARRAY || (type.kind == C_POINTER && is_object))
		base = c_object_target(compiler, ast->position, base);
	else if (is_object || !base.is_in_memory)
		return c_object_unresolved(compiler, ast->position,
					   "[] needs a pointer or an array, but has a plain %s",
					   type.name);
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
	return lower_at_var(scope, ast);
}

/* NULL if the variable is not one of those wanted, or is hidden by an earlier one. */
static struct ir_node *summary_value(struct scope *scope, const struct ast *ast,
				     const struct context_variable *variable)
{
	struct compiler *compiler = scope->compiler;
	const char *name = bare_name(compiler, ast);
	const char *own = variable->is_parameter              ? "$$parms"
			  : variable->is_local                ? "$$locals"
			  : !strcmp(variable->name, "return") ? "$$return"
							      : "";
	struct c_object object;

	if ((strcmp(name, own) != 0 &&
	     (strcmp(name, "$$vars") != 0 || !(variable->is_parameter || variable->is_local))) ||
	    (variable->is_local &&
	     find_variable(scope_context_variables(scope), variable->name) != variable))
		return NULL;
	object = c_object_of_variable(scope, ast->position, variable);
	if (text_depth(ast))
		return c_object_text(scope, ast->position, object, text_depth(ast) > 1);
	return c_object_read(compiler, ast->position, object).node;
}

/* $$parms, $$vars, $$locals and $$return; NULL for another name. */
static struct ir_node *lower_summary(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	const struct environment *environment = compiler->environment;
	const char *name = bare_name(compiler, ast);
	bool wants_result = !strcmp(name, "$$return");
	const struct context_variable_list *list;
	const char *format = "";
	struct nodes values = { 0 };

	if (!text_is_among(name, "$$parms $$vars $$locals $$return"))
		return NULL;
	if (!wants_result && scope->point->is_in_user_code &&
	    environment->entry_point(environment->context, scope->point))
		return lower_entry(scope, ast).node;
	list = scope_context_variables(scope);
	if (!strcmp(name, "$$locals") && !scope->point->is_in_user_code)
		compiler_warn(compiler, ast->position,
			      "$$locals is always empty here: the kernel's DWARF is not read");
	else if (!wants_result && list->gap)
		compiler_warn(compiler, ast->position, "%s leaves out %s of %s: %s", name,
			      strcmp(name, "$$locals") ? "parameters" : "locals",
			      scope->instance->match->name, list->gap);
	vector_for_each(variable, &list->variables) {
		struct ir_node *value = summary_value(scope, ast, variable);
		bool is_readable = value && !find_unresolved(value);

		if (value)
			format = compiler_format(compiler, "%s%s%s=%s", format, *format ? " " : "",
						 variable->name,
						 !is_readable      ? "?"
						 : text_depth(ast) ? "%s"
								   : "%#x");
		if (is_readable)
			list_push(&compiler->scratch, &values, value);
	}
	return build_sprintf(compiler, ast->position, format, values);
}

static struct value address_of(struct compiler *compiler, struct position position,
			       struct c_object object)
{
	if (object.node->kind != IR_UNRESOLVED && (!object.is_in_memory || object.bit_count))
		object = c_object_unresolved(compiler, position, "this has no address");
	return (struct value){ object.node, { true, object.space, .type = object.type } };
}

static struct value lower_strictly(struct scope *scope, const struct ast *ast)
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

struct value lower_c_value(struct scope *scope, const struct ast *ast)
{
	struct compiler *compiler = scope->compiler;
	struct value value = lower_strictly(scope, ast);
	bool is_text = (ast->kind == AST_CONTEXT || ast->kind == AST_MEMBER) && text_depth(ast);

	if (compiler->request->skips_bad_variables && !scope->in_defined &&
	    !source_is_built_in(ast->position.source) && find_unresolved(value.node))
		return (struct value){ .node = is_text ? build_string(compiler, ast->position, "")
						       : build_number(compiler, ast->position, 0) };
	return value;
}
