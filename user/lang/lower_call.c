/* A call goes to the script's function of that name and count, else to a primitive, else to the
 * library's function. A function's body is lowered when the first call to it is. */
#include "lang/library.h"
#include "lang/lower.h"

/* SystemTap has these only in guru mode, since they change the system. */
static const char *const guru_functions[] = {
	"mdelay",
	"udelay",
	"panic",
	"raise",
	"set_kernel_char",
	"set_kernel_int",
	"set_kernel_long",
	"set_kernel_pointer",
	"set_kernel_short",
	"set_kernel_string",
	"set_kernel_string_n",
	"set_user_char",
	"set_user_int",
	"set_user_long",
	"set_user_pointer",
	"set_user_short",
	"set_user_string",
	"set_user_string_n",
	"printk",
};

static bool needs_guru_mode(const char *name)
{
	for (size_t index = 0; index < ARRAY_LENGTH(guru_functions); index++)
		if (!strcmp(guru_functions[index], name))
			return true;
	return false;
}

static void lower_function(struct compiler *compiler, struct function *function)
{
	struct scope scope = { .compiler = compiler,
			       .body = &function->ir.body,
			       .function = function };

	size_t max_depth = compiler->max_depth;

	if (function->is_lowered)
		return;
	function->is_lowered = true;
	compiler->max_depth = compiler->depth;
	list_push(&compiler->scratch, &compiler->functions, function);
	vector_for_each(parameter, &function->parameters)
		list_push(&compiler->program->arena, &scope.body->locals, &(*parameter)->ir);
	scope.body->code = lower_statement(&scope, function->source);
	function->levels = compiler->max_depth - compiler->depth;
	compiler->max_depth = max_depth;
}

/* The first of a file's overloads, or the one that follows `after`. */
static struct function *find_overload(const struct symbol *symbol,
				      const struct script_source *source, size_t count,
				      const struct function *after)
{
	struct function *best = NULL;
	bool is_past = false;

	vector_for_each(entry, &symbol->functions) {
		struct function *function = *entry;

		if (function == after) {
			is_past = true;
		} else if (function->ir.position.source == source &&
			   function->parameters.count == count &&
			   (!after || function->priority > after->priority ||
			    (function->priority == after->priority && is_past)) &&
			   (!best || function->priority < best->priority)) {
			best = function;
		}
	}
	return best;
}

static const struct primitive *find_primitive(const struct environment *environment,
					      const char *name, size_t count)
{
	const struct primitive *primitive;

	for (size_t index = 0; (primitive = environment->primitive(environment->context, index));
	     index++)
		if (!strcmp(primitive->name, name) && strlen(primitive->parameters) == count)
			return primitive;
	return NULL;
}

static struct function *find_in_library(struct compiler *compiler, struct symbol *symbol,
					const struct script_source *caller, size_t count)
{
	library_search(compiler, symbol, DEFINES_FUNCTION);
	vector_for_each(function, &symbol->functions) {
		const struct script_source *source = (*function)->ir.position.source;

		if (source->is_library && (*function)->parameters.count == count &&
		    (!(*function)->is_private || source == caller))
			return find_overload(symbol, source, count, NULL);
	}
	return NULL;
}

static void append_count(struct buffer *counts, size_t count)
{
	char *text = must_format("%zu", count);

	if (!strstr(buffer_text(counts), text))
		buffer_printf(counts, "%s%s", counts->count ? " or " : "", text);
	free(text);
}

static __attribute__((noreturn)) void fail_unknown(struct compiler *compiler, struct symbol *symbol,
						   struct position position, size_t count)
{
	const struct environment *environment = compiler->environment;
	struct nearest nearest = { .wanted = symbol->name };
	const struct primitive *primitive;
	struct buffer counts = { 0 };

	if (needs_guru_mode(symbol->name))
		compiler_fail(compiler, position,
			      "%s() needs guru mode, which is not supported: scripts only read",
			      symbol->name);
	library_load_all(compiler);
	suggest_print_functions(&nearest);
	vector_for_each(other, &compiler->all_symbols) {
		vector_for_each(function, &(*other)->functions) {
			if ((*function)->is_private &&
			    (*function)->ir.position.source != position.source)
				continue;
			nearest_consider(&nearest, (*other)->name);
			if (*other == symbol)
				append_count(&counts, (*function)->parameters.count);
		}
	}
	for (size_t index = 0; (primitive = environment->primitive(environment->context, index));
	     index++) {
		nearest_consider(&nearest, primitive->name);
		if (!strcmp(primitive->name, symbol->name))
			append_count(&counts, strlen(primitive->parameters));
	}
	if (counts.count)
		compiler_fail(compiler, position,
			      "the number of arguments to %s() must be %s, not %zu", symbol->name,
			      compiler_keep(compiler, &counts), count);
	compiler_fail(compiler, position, "unknown function %s%s", symbol->name,
		      compiler_suggestion(compiler, &nearest));
}

static struct value call_function(struct compiler *compiler, struct function *function,
				  struct position position, struct nodes arguments)
{
	struct ir_node *node = build(compiler, IR_CALL, position, arguments);

	node->function = &function->ir;
	lower_function(compiler, function);
	/* Later stages follow calls too, and in another order. */
	compiler_check_depth(compiler, position, function->levels);
	return (struct value){ node, function->pointee };
}

static struct value call_built_in(struct compiler *compiler, struct symbol *symbol,
				  struct position position, struct nodes arguments)
{
	const struct primitive *primitive =
		find_primitive(compiler->environment, symbol->name, arguments.count);
	struct function *function;
	struct value value = { 0 };

	if (primitive) {
		value.node = build(compiler, IR_PRIMITIVE, position, arguments);
		value.node->primitive = primitive;
		value.pointee = (struct pointee){ primitive->pointee != NULL,
						  .type_name = primitive->pointee };
		return value;
	}
	function = find_in_library(compiler, symbol, position.source, arguments.count);
	if (!function)
		fail_unknown(compiler, symbol, position, arguments.count);
	return call_function(compiler, function, position, arguments);
}

struct value lower_call(struct scope *scope, struct symbol *symbol, struct position position,
			struct nodes arguments)
{
	struct function *own = NULL;

	if (!position.source->is_library)
		own = find_overload(symbol, position.source, arguments.count, NULL);
	if (own)
		return call_function(scope->compiler, own, position, arguments);
	return call_built_in(scope->compiler, symbol, position, arguments);
}

struct ir_node *lower_built_in(struct scope *scope, const char *name, struct position position,
			       struct nodes arguments)
{
	struct symbol *symbol = compiler_named(scope->compiler, name);

	return call_built_in(scope->compiler, symbol, position, arguments).node;
}

struct ir_node *lower_next_overload(struct scope *scope, struct position position)
{
	struct compiler *compiler = scope->compiler;
	struct function *function = scope->function;
	struct function *next =
		find_overload(compiler_named(compiler, function->ir.name),
			      function->ir.position.source, function->parameters.count, function);
	struct nodes arguments = { 0 };

	if (!next)
		return lower_built_in(
			scope, "error", position,
			NODES(build_string(compiler, position, "all functions exhausted")));
	vector_for_each(parameter, &function->parameters)
		list_push(&compiler->scratch, &arguments,
			  build_access(compiler, IR_VARIABLE, position, *parameter, NO_NODES));
	return build(compiler, IR_RETURN, position,
		     NODES(call_function(compiler, next, position, arguments).node));
}
