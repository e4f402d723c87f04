#include "script/script.h"

static bool is_timer(const struct ir_handler *handler)
{
	return first_point_of(handler)->family == &timer_family;
}

static const char *function_at(const struct probe_point *base)
{
	const struct point *point = point_of(base);

	return point->family->names_function ? point->symbol : NULL;
}

struct runtime_options script_runtime_options(struct script *script)
{
	const struct script_options *options = script->options;

	return (struct runtime_options){
		.program = script->program,
		.limits = options->limits,
		.warnings = options->script_warnings,
		.errors = options->script_errors,
		.verbose = options->verbose,
		.context = script,
		.is_event = handler_is_event,
		.is_timer = is_timer,
		.find_routine = routine_object_find,
		.function_of = function_at,
	};
}

static bool calls(const struct ir_node *node, void *primitive)
{
	return node->kind == IR_PRIMITIVE && !strcmp(node->primitive->name, primitive);
}

bool script_calls(const struct script *script, const char *primitive)
{
	return ir_find_in_program(script->program, calls, (void *)primitive);
}

uint32_t script_selectors(const struct script *script)
{
	uint32_t selectors = 0;

	vector_for_each(handler, &script->program->handlers)
		selectors |= first_point_of(*handler)->selectors;
	return selectors;
}

bool script_follows_tasks(const struct script *script)
{
	return script_selectors(script) ||
	       (script_has_target(script) && script_calls(script, "target_set_pid"));
}

bool script_takes_user_stacks(const struct script *script)
{
	return script_calls(script, "__user_stack") || script_calls(script, "__user_address");
}

void script_named_pids(const struct script *script, uint32_t selectors, struct pid_list *pids)
{
	for (size_t index = 0; index < script->points->selectors.count; index++) {
		const struct selector *selector = script->points->selectors.items[index];

		if (selectors & selector_bit(index) && !selector->executable)
			vector_push(pids, selector->process.processes.items[0].pid);
	}
}
