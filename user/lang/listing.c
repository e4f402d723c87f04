#include "lang/listing.h"

#include "lang/c_object.h"
#include "lang/passes.h"

static int compare_matches(const void *first, const void *second)
{
	return strcmp(((const struct match *)first)->name, ((const struct match *)second)->name);
}

static bool has_local(const struct scope *scope, const struct symbol *symbol)
{
	vector_for_each(local, &scope->body->locals)
		if (variable_of(*local)->symbol == symbol)
			return true;
	return false;
}

/* Lowers the prologues whole, and lists the locals that they can set on this kernel. */
static void list_offered(struct scope *scope, struct nodes *offered)
{
	for (const struct step *step = scope->instance->match->steps; step->alias;
	     step = step->outer) {
		vector_for_each(statement, &step->alias->definition->body->children) {
			const struct symbol *name = offered_name(*statement);
			bool is_new = name && *name->name != '_' && !has_local(scope, name);
			struct ir_node *node = name ? lower_statement(scope, *statement) : NULL;

			if (!node || node->kind != IR_ASSIGN || find_unresolved(node))
				continue;
			list_push(&scope->compiler->scratch, &scope->statements, node);
			if (is_new)
				list_push(&scope->compiler->scratch, offered, node->operands[0]);
		}
	}
}

static void append_variables(struct scope *scope, const struct nodes *offered, struct buffer *out)
{
	vector_for_each(target, offered)
		buffer_printf(out, " %s:%s", (*target)->variable->name,
			      (*target)->type == TYPE_STRING ? "string" : "long");
	vector_for_each(variable, &scope_context_variables(scope)->variables)
		if (!variable->problem)
			buffer_printf(out, " $%s:%s", variable->name,
				      variable->constant.string
					      ? "string"
					      : c_describe(scope->compiler, variable->type).name);
}

void list_points(struct compiler *compiler, const struct points *points, bool with_variables,
		 struct buffer *out)
{
	struct matches matches = match_points(compiler, points);
	struct probe probe = { .position = points->items[0].position };

	vector_sort(&matches, compare_matches);
	vector_for_each(match, &matches) {
		struct nodes offered = { 0 };
		struct scope *scope;

		if (match > matches.items && !compare_matches(match, match - 1))
			continue;
		buffer_printf(out, "%s", match->name);
		if (with_variables) {
			scope = scope_for_handler(compiler, &probe, match, match->point);
			list_offered(scope, &offered);
			compiler->instances.count = 0;
			finish_entry(scope);
			scope_finish_handler(scope);
			collect_reachable(compiler);
			infer_types(compiler);
			append_variables(scope, &offered, out);
		}
		buffer_printf(out, "\n");
	}
}
