#include "script/codegen/builtin_code.h"

/* A builtin's string has a place; its number, or nothing, has none. */
static const struct place nowhere;

bool constant_builtin(struct generator *generator, const struct ir_node *node, int64_t *number)
{
	struct builtin_call call = { .builtin = builtin_of(node),
				     .context = generator->runtime->options.context };

	if (call.builtin->generate == generate_is_current) {
		*number = !generator->request->has_subject;
		return true;
	}
	if (call.builtin->method != METHOD_CONSTANT)
		return false;
	call.builtin->interpret(&call);
	buffer_free(&call.text);
	*number = call.number;
	return true;
}

static struct place call_session_routine(struct generator *generator, const struct ir_node *node)
{
	const struct builtin *builtin = builtin_of(node);
	struct place arguments[ROUTINE_MAX_PARAMETERS];
	struct place result = nowhere;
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

struct place generate_builtin(struct generator *generator, const struct ir_node *node)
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
		return nowhere;
	case METHOD_CONSTANT:
		return nowhere;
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

struct place generate_exit(struct generator *generator,
			   __attribute__((unused)) const struct ir_node *call)
{
	generate_ending(generator);
	return nowhere;
}

struct place generate_abort(struct generator *generator, const struct ir_node *call)
{
	generate_exit(generator, call);
	emit_jump(generator->code, generator->finished);
	return nowhere;
}

struct place generate_error(struct generator *generator, const struct ir_node *call)
{
	raise_script_error(generator, call, generate_string(generator, call->operands[0]));
	return nowhere;
}

struct place generate_helper_call(struct generator *generator, const struct ir_node *call)
{
	emit_helper(generator->code, builtin_of(call)->variant);
	return nowhere;
}

struct place generate_unix_time(struct generator *generator, const struct ir_node *call)
{
	generate_helper_call(generator, call);
	emit_number(generator->code, R1, generator->runtime->boot_unix_ns);
	emit_operation(generator->code, BPF_ADD, R0, R1);
	return nowhere;
}

struct place generate_task(struct generator *generator, const struct ir_node *call)
{
	if (generator->request->has_subject)
		load_number(generator, R0, IN_FRAME(subject));
	else
		generate_helper_call(generator, call);
	return nowhere;
}

struct place generate_is_current(struct generator *generator, const struct ir_node *call)
{
	generate_number(generator, call);
	return nowhere;
}

struct place generate_comm(struct generator *generator, const struct ir_node *call)
{
	struct place name = new_temporary(generator, plan_string_bytes(generator->plan, call));

	/* Linux 6.1 leaves the rest as it finds it. */
	zero_words(generator, name);
	load_address(generator, R1, name);
	emit_number(generator->code, R2, name.bytes);
	emit_helper(generator->code, BPF_FUNC_get_current_comm);
	return name;
}

struct place generate_point_name(struct generator *generator, const struct ir_node *call)
{
	return generate_site_name(generator, builtin_of(call)->variant);
}

struct place event_value(struct generator *generator, uint32_t index)
{
	if (!generator->request->entry)
		return number_place(0);
	index %= SCRIPT_EVENT_VALUES;
	generator->used_event_values |= 1U << index;
	return place_within(IN_FRAME(values), index * sizeof(uint64_t), sizeof(uint64_t));
}

struct place generate_event_value(struct generator *generator, const struct ir_node *call)
{
	struct place index = evaluate(generator, call->operands[0]);
	struct code *code = generator->code;

	if (index.area == AREA_NUMBER || !generator->request->entry) {
		load_number(generator, R0, event_value(generator, index.number));
		return nowhere;
	}
	generator->used_event_values = UINT32_MAX;
	load_number(generator, R0, index);
	emit_operation_with(code, BPF_AND, R0, SCRIPT_EVENT_VALUES - 1);
	emit_operation_with(code, BPF_LSH, R0, 3);
	load_address(generator, R1, IN_FRAME(values));
	emit_operation(code, BPF_ADD, R1, R0);
	emit_load(code, BPF_DW, R0, R1, 0);
	return nowhere;
}

struct place generate_strlen(struct generator *generator, const struct ir_node *call)
{
	warn_of_token(generator, call);
	generate_length(generator, generate_string(generator, call->operands[0]));
	return nowhere;
}

struct place generate_byte_at(struct generator *generator, const struct ir_node *call)
{
	struct code *code = generator->code;
	label_t done = new_label(generator);
	struct place arguments[2];

	evaluate_operands(generator, call, arguments);
	emit_number(code, R0, 0);
	jump_if_place(generator, BPF_JGE, arguments[1], (int32_t)arguments[0].bytes, done);
	load_address(generator, R2, arguments[0]);
	emit_operation(code, BPF_ADD, R2, R1);
	emit_load(code, BPF_B, R0, R2, 0);
	code_place(code, done);
	return nowhere;
}

/* Reads at most `length` characters from the address in R3, and jumps if that is none. */
static void read_characters(struct generator *generator, enum bpf_func_id helper,
			    struct place result, struct place length, label_t empty)
{
	struct code *code = generator->code;
	label_t fits = new_label(generator);

	load_number(generator, R2, length);
	emit_jump_if(code, BPF_JSLE, R2, 0, empty);
	emit_jump_if(code, BPF_JSLT, R2, (int32_t)result.bytes, fits);
	emit_number(code, R2, result.bytes - 1);
	code_place(code, fits);
	emit_operation_with(code, BPF_ADD, R2, 1);
	load_address(generator, R1, result);
	emit_memory_read(generator, helper);
}

static struct place new_empty_result(struct generator *generator, const struct ir_node *call)
{
	struct place result = new_temporary(generator, plan_string_bytes(generator->plan, call));

	store_number(generator, result, 0);
	return result;
}

struct place generate_substr(struct generator *generator, const struct ir_node *call)
{
	struct place result = new_empty_result(generator, call);
	struct code *code = generator->code;
	label_t done = new_label(generator);
	uint32_t top = generator->top;
	struct place arguments[3];

	warn_of_token(generator, call);
	evaluate_operands(generator, call, arguments);
	generate_length(generator, arguments[0]);
	jump_if_place(generator, BPF_JGE, arguments[1], (int32_t)arguments[0].bytes, done);
	emit_jump_if_registers(code, BPF_JSGE, R1, R0, done);
	load_address(generator, R3, arguments[0]);
	emit_operation(code, BPF_ADD, R3, R1);
	read_characters(generator, BPF_FUNC_probe_read_kernel_str, result, arguments[2], done);
	code_place(code, done);
	generator->top = top;
	return result;
}

struct place generate_memory_string(struct generator *generator, const struct ir_node *call)
{
	enum bpf_func_id helper = builtin_of(call)->variant;
	struct place result = new_empty_result(generator, call);
	label_t done = new_label(generator);
	struct place arguments[2];

	evaluate_operands(generator, call, arguments);
	load_number(generator, R3, arguments[0]);
	read_characters(generator, helper, result, arguments[1], done);
	check_read(generator, call, arguments[0], helper == BPF_FUNC_probe_read_user_str);
	code_place(generator->code, done);
	return result;
}

struct place generate_isinstr(struct generator *generator, const struct ir_node *call)
{
	struct place arguments[2];

	warn_of_token(generator, call);
	evaluate_operands(generator, call, arguments);
	load_address(generator, R1, arguments[0]);
	load_address(generator, R2, arguments[1]);
	load_address(generator, R3, new_temporary(generator, sizeof(struct script_search)));
	call_routine(generator, "script_contains");
	return nowhere;
}

struct place generate_text_str(struct generator *generator, const struct ir_node *call)
{
	struct place text = generate_string(generator, call->operands[0]);
	struct place builder = begin_builder(generator, plan_string_bytes(generator->plan, call));

	warn_of_token(generator, call);
	load_address(generator, R1, builder);
	load_address(generator, R2, text);
	call_routine(generator, "script_append_escaped");
	return built_string(builder);
}

struct place generate_expand(struct generator *generator, const struct ir_node *call)
{
	return generate_string(generator, call->operands[0]);
}

struct place generate_deferred_number(struct generator *generator, const struct ir_node *call)
{
	struct place token = generate_string(generator, call->operands[0]);
	struct code *code = generator->code;
	label_t done = new_label(generator);
	uint16_t opening;

	memcpy(&opening, TOKEN_OPEN, sizeof(opening));
	emit_number(code, R0, 0);
	load_address(generator, R1, token);
	emit_load(code, BPF_H, R2, R1, 0);
	emit_jump_if(code, BPF_JNE, R2, opening, done);
	emit_operation_with(code, BPF_ADD, R1, TOKEN_HEAD_BYTES);
	load_address(generator, R2, new_temporary(generator, sizeof(struct script_word)));
	call_routine(generator, "script_parse_hexadecimal");
	code_place(code, done);
	return nowhere;
}
