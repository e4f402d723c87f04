#include "script/codegen/generator.h"

bool constant_builtin(struct generator *generator, const struct ir_node *node, int64_t *number)
{
	struct builtin_call call = { .builtin = builtin_of(node),
				     .context = generator->runtime->options.context };

	if (call.builtin->of_program) {
		*number = call.builtin->of_program(generator->request);
		return true;
	}
	if (call.builtin->method != METHOD_CONSTANT)
		return false;
	call.builtin->interpret(&call);
	buffer_free(&call.text);
	*number = call.number;
	return true;
}

static struct location call_session_routine(struct generator *generator, const struct ir_node *node)
{
	const struct builtin *builtin = builtin_of(node);
	struct location arguments[ROUTINE_MAX_PARAMETERS];
	struct location result = NO_LOCATION;
	uint32_t unit = routine_unit(generator, builtin->routine, false);
	int reg = R1;

	evaluate_operands(generator, node, arguments);
	if (builtin->method == METHOD_CONTEXT_ROUTINE) {
		generator->units.items[unit].takes_context = true;
		emit_load(generator->code, BPF_DW, reg++, STACK, STACK_CONTEXT);
	}
	if (node->type == TYPE_STRING) {
		result = new_temporary(generator, plan_string_bytes(generator->plan, node));
		store_number(generator, result, 0);
		load_address(generator, reg++, result);
		emit_number(generator->code, reg++, result.bytes);
	}
	for (uint32_t i = 0; i < node->count; i++)
		load_number(generator, reg++, arguments[i]);
	emit_call(generator->code, unit);
	return result;
}

struct location generate_builtin(struct generator *generator, const struct ir_node *node)
{
	const struct builtin *builtin = builtin_of(node);
	AUTO_FREE char *message = NULL;

	switch (builtin->method) {
	case METHOD_GENERATED:
		return builtin->generate(generator, node);
	case METHOD_ROUTINE:
	case METHOD_CONTEXT_ROUTINE:
		return call_session_routine(generator, node);
	case METHOD_TABLE:
		return generate_table_builtin(generator, node);
	case METHOD_DEFERRED:
		return generate_token(generator, node);
	case METHOD_QUEUED:
		generate_queued_call(generator, node);
		return NO_LOCATION;
	case METHOD_CONSTANT:
		return NO_LOCATION;
	default:
		message = must_format("%s() cannot be used in an event handler\n"
				      "it works in begin, end and timers",
				      builtin->primitive.name);
		refuse(generator, node, message);
		return string_constant(generator, "");
	}
}

void generate_ending(struct generator *generator)
{
	store_number(generator, IN_STATE(is_running), 0);
	store_number(generator, IN_STATE(is_over), 1);
	generate_wakeup(generator);
}

struct location event_value(struct generator *generator, uint32_t index)
{
	if (!generator->request->entry)
		return number_location(0);
	index %= SCRIPT_EVENT_VALUES;
	generator->used_event_values |= 1U << index;
	return location_within(IN_FRAME(values), index * sizeof(uint64_t), sizeof(uint64_t));
}
