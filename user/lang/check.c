#include "lang/passes.h"

struct change_search {
	struct compiler *compiler;
	const struct ir_variable *array;
	VECTOR(const struct ir_function *) callees;
};

static bool changes_array(const struct ir_node *node, void *context)
{
	struct change_search *search = context;

	/* A function need be searched only once for each array, since a hit is an error. */
	if (node->kind == IR_CALL &&
	    compiler_is_first(search->compiler, &node->function->index,
			      sizeof(node->function->index), (uintptr_t)search->array))
		list_push(&search->compiler->scratch, &search->callees, node->function);
	return (node->kind == IR_ASSIGN && node->operands[0]->variable == search->array) ||
	       (node->kind == IR_DELETE && node->variable == search->array);
}

static bool check_foreach(const struct ir_node *node, void *context)
{
	struct change_search search = { .compiler = context };
	const struct ir_node *change;

	if (node->kind != IR_FOREACH)
		return false;
	search.array = node->foreach->array;
	change = ir_find(node->operands[0], changes_array, &search);
	for (size_t index = 0; !change && index < search.callees.count; index++)
		change = ir_find(search.callees.items[index]->body.code, changes_array, &search);
	if (change)
		compiler_fail(search.compiler, change->position,
			      "%s is changed inside a foreach over it\n"
			      "  collect the keys in a second array, and change it afterwards",
			      search.array->name);
	return false;
}

static void suggest_from_aliases(const struct instance *instance, struct nearest *nearest)
{
	for (const struct step *step = instance->match->steps; step->alias; step = step->outer)
		vector_for_each(statement, &step->alias->definition->body->children)
			if (offered_name(*statement))
				nearest_consider(nearest, offered_name(*statement)->name);
}

static void warn_unset(struct compiler *compiler, const struct variable *variable,
		       const struct ir_body *body, const struct instance *instance)
{
	struct nearest nearest = { .wanted = variable->ir.name };

	if (!compiler_would_warn(compiler, variable->ir.position))
		return;
	suggest_globals(compiler, &nearest);
	vector_for_each(local, &body->locals)
		nearest_consider(&nearest, (*local)->name);
	if (instance) {
		vector_for_each(family, &instance->probe->families)
			nearest_consider(&nearest, (*family)->ir.name);
		suggest_from_aliases(instance, &nearest);
	}
	compiler_warn(compiler, variable->ir.position, "%s is read but never set%s", nearest.wanted,
		      compiler_suggestion(compiler, &nearest));
}

static void check_body(struct compiler *compiler, const struct ir_body *body,
		       const struct instance *instance)
{
	const struct ir_node *unresolved = find_unresolved(body->code);

	if (unresolved && instance && source_is_built_in(unresolved->position.source))
		compiler_fail(compiler, instance->ir.position,
			      "%s needs what this kernel lacks: %s", instance->match->name,
			      unresolved->string);
	if (unresolved)
		compiler_fail(compiler, unresolved->position, "%s", unresolved->string);
	ir_find(body->code, check_foreach, compiler);
	vector_for_each(local, &body->locals)
		if (!uses_of(variable_of(*local))->is_written)
			warn_unset(compiler, variable_of(*local), body, instance);
}

void check_uses(struct compiler *compiler)
{
	vector_for_each(instance, &compiler->instances)
		check_body(compiler, &(*instance)->ir.body, *instance);
	vector_for_each(function, &compiler->program->functions)
		check_body(compiler, &(*function)->body, NULL);
}
