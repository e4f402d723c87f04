/* How a family describes the $variables of its points. */
#include "base/text.h"
#include "script/points/family.h"

void add_constant_variable(struct context_variable_list *found, const char *name, const char *text)
{
	struct context_variable variable = { .name = name, .is_constant = true };

	variable.constant.string = text;
	vector_push(&found->variables, variable);
}

void add_event_variable(struct context_variable_list *found, const char *name, uint32_t type,
			enum event_value value)
{
	struct context_variable variable = { .name = name,
					     .type = type,
					     .slot = SLOT_IN_EVENT(value),
					     .is_parameter = value < VALUE_RESULT };

	vector_push(&found->variables, variable);
}

void add_numbered_argument(struct context_variable_list *found, uint32_t index, uint32_t type)
{
	static const char *const names[MAX_MARK_ARGUMENTS] = {
		"arg1", "arg2", "arg3", "arg4",  "arg5",  "arg6",
		"arg7", "arg8", "arg9", "arg10", "arg11", "arg12",
	};

	add_event_variable(found, names[index], type, index);
}

void add_kernel_parameter(struct points *points, struct context_variable_list *found,
			  const struct c_member *parameter, uint32_t slot)
{
	struct c_type type = kernel_types_describe(&points->types, parameter->type);
	struct context_variable variable = { parameter->name, parameter->type, slot,
					     .is_parameter = true };

	/* A struct that is passed by value has no address to follow. */
	if (type.kind == C_STRUCT)
		variable.type = integer_type(MIN(type.bytes, sizeof(uint64_t)), false);
	vector_push(&found->variables, variable);
}

bool names_clone(const char *symbol)
{
	return text_is_among(
		symbol, "*.constprop.* *.isra.* *.part.* *.specialized.* *.argprom* *.argelim*");
}

static bool reads_by_position(const struct ir_node *node, void *context)
{
	struct hash_map *visited = context;

	if (node->kind != IR_CALL || hash_map_get(visited, node->function->index))
		return false;
	hash_map_set(visited, node->function->index, 1);
	/* All of int_arg()'s kin end in this one. */
	if (node->function->position.source->is_library &&
	    !strcmp(node->function->name, "ulong_arg"))
		return true;
	return ir_find(node->function->body.code, reads_by_position, visited);
}

bool handler_reads_by_position(const struct ir_handler *handler)
{
	struct hash_map visited = { 0 };
	bool reads = ir_find(handler->body.code, reads_by_position, &visited);

	hash_map_free(&visited);
	return reads;
}
