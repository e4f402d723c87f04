/* Strings, in the script and in memory. */

#include "bpf/abi/script_field.h"
#include "script/builtins/row.h"

static bool interpret_strlen(struct builtin_call *call)
{
	return give_number(call, (int64_t)strlen(call->arguments[0].string));
}

static struct location generate_strlen(struct generator *generator, const struct ir_node *call)
{
	generate_length(generator, generate_string(generator, call->operands[0]));
	return NO_LOCATION;
}

static bool interpret_isinstr(struct builtin_call *call)
{
	return give_number(call,
			   strstr(call->arguments[0].string, call->arguments[1].string) != NULL);
}

static struct location generate_isinstr(struct generator *generator, const struct ir_node *call)
{
	struct location arguments[2];

	evaluate_operands(generator, call, arguments);
	load_address(generator, R1, arguments[0]);
	load_address(generator, R2, arguments[1]);
	load_address(generator, R3, new_temporary(generator, sizeof(struct script_search)));
	call_routine(generator, "script_contains");
	return NO_LOCATION;
}

static bool interpret_byte_at(struct builtin_call *call)
{
	const char *text = call->arguments[0].string;
	uint64_t index = call->arguments[1].number;

	return give_number(call, index < strlen(text) ? (uint8_t)text[index] : 0);
}

static struct location generate_byte_at(struct generator *generator, const struct ir_node *call)
{
	struct code *code = generator->code;
	label_t done = new_label(generator);
	struct location arguments[2];

	evaluate_operands(generator, call, arguments);
	emit_number(code, R0, 0);
	jump_if_value(generator, BPF_JGE, arguments[1], (int32_t)arguments[0].bytes, done);
	load_address(generator, R2, arguments[0]);
	emit_operation(code, BPF_ADD, R2, R1);
	emit_load(code, BPF_B, R0, R2, 0);
	code_bind_label(code, done);
	return NO_LOCATION;
}

static uint32_t bytes_of_length(const struct plan *plan, const struct ir_node *length)
{
	uint32_t max = plan->options->limits.max_string_bytes;

	if (length->kind != IR_NUMBER || length->number >= max)
		return max;
	return MAX(length->number, 0) + 1;
}

/* Reads at most `length` characters from the address in R3, and jumps if `length` allows none. */
static void read_characters(struct generator *generator, enum bpf_func_id helper,
			    struct location result, struct location length, label_t empty)
{
	struct code *code = generator->code;
	label_t fits = new_label(generator);

	load_number(generator, R2, length);
	emit_jump_if(code, BPF_JSLE, R2, 0, empty);
	emit_jump_if(code, BPF_JSLT, R2, (int32_t)result.bytes, fits);
	emit_number(code, R2, result.bytes - 1);
	code_bind_label(code, fits);
	emit_operation_with(code, BPF_ADD, R2, 1);
	load_address(generator, R1, result);
	emit_memory_read(generator, helper);
}

static struct location new_empty_result(struct generator *generator, const struct ir_node *call)
{
	struct location result = new_temporary(generator, plan_string_bytes(generator->plan, call));

	store_number(generator, result, 0);
	return result;
}

static bool interpret_substr(struct builtin_call *call)
{
	const char *text = call->arguments[0].string;
	int64_t length = call->arguments[2].number;
	uint64_t start = call->arguments[1].number;

	if (start < strlen(text) && length > 0)
		buffer_append(&call->text, text + start,
			      strnlen(text + start, MIN(length, INT32_MAX)));
	return true;
}

static struct location generate_substr(struct generator *generator, const struct ir_node *call)
{
	struct location result = new_empty_result(generator, call);
	struct code *code = generator->code;
	label_t done = new_label(generator);
	uint32_t top = generator->top;
	struct location arguments[3];

	evaluate_operands(generator, call, arguments);
	generate_length(generator, arguments[0]);
	jump_if_value(generator, BPF_JGE, arguments[1], (int32_t)arguments[0].bytes, done);
	emit_jump_if_registers(code, BPF_JSGE, R1, R0, done);
	load_address(generator, R3, arguments[0]);
	emit_operation(code, BPF_ADD, R3, R1);
	read_characters(generator, BPF_FUNC_probe_read_kernel_str, result, arguments[2], done);
	code_bind_label(code, done);
	generator->top = top;
	return result;
}

static uint32_t same_bytes(const struct plan *plan, const struct ir_node *call)
{
	return plan_string_bytes(plan, call->operands[0]);
}

static uint32_t substring_bytes(const struct plan *plan, const struct ir_node *call)
{
	uint32_t whole = same_bytes(plan, call);
	uint32_t asked = bytes_of_length(plan, call->operands[2]);

	return MIN(whole, asked);
}

static bool interpret_memory_string(struct builtin_call *call)
{
	bool is_user = call->builtin->variant == BPF_FUNC_probe_read_user_str;
	/* One more than fits, so that a cut shows. */
	int64_t max = MIN(call->interpreter->runtime->options.limits.max_string_bytes,
			  SCRIPT_TEXT_BYTES - 1);
	int64_t length = MIN(call->arguments[1].number, max);
	const char *text;

	if (length <= 0)
		return true;
	text = interpreter_read(call->interpreter, is_user ? READ_USER_STRING : READ_KERNEL_STRING,
				call->arguments[0].number, length + 1, &call->text);
	return text && give_text(call, text);
}

static struct location generate_memory_string(struct generator *generator,
					      const struct ir_node *call)
{
	enum bpf_func_id helper = builtin_of(call)->variant;
	struct location result = new_temporary(
		generator, room_for_string(generator, plan_string_bytes(generator->plan, call)));
	label_t done = new_label(generator);
	struct location arguments[2];

	store_number(generator, result, 0);
	watch_for_cut(generator, result);
	evaluate_operands(generator, call, arguments);
	load_number(generator, R3, arguments[0]);
	read_characters(generator, helper, result, arguments[1], done);
	check_read(generator, call, arguments[0], helper == BPF_FUNC_probe_read_user_str);
	code_bind_label(generator->code, done);
	return count_if_cut(generator, result);
}

static uint32_t memory_string_bytes(const struct plan *plan, const struct ir_node *call)
{
	return bytes_of_length(plan, call->operands[1]);
}

static bool interpret_text_str(struct builtin_call *call)
{
	for (const char *next = call->arguments[0].string; *next; next++) {
		uint64_t escaped = escaped_string_byte(*next);

		buffer_append_fixed(&call->text, escaped, packed_length(escaped));
	}
	return true;
}

static struct location generate_text_str(struct generator *generator, const struct ir_node *call)
{
	struct location text = generate_string(generator, call->operands[0]);
	struct location builder =
		begin_builder(generator, plan_string_bytes(generator->plan, call));

	load_address(generator, R1, builder);
	load_address(generator, R2, text);
	call_routine(generator, "script_append_escaped");
	return finish_builder(generator, builder);
}

static uint32_t escaped_bytes(const struct plan *plan, const struct ir_node *call)
{
	return 4 * same_bytes(plan, call);
}

static bool interpret_group_count(struct builtin_call *call)
{
	return give_number(call, (int64_t)call->interpreter->group_count);
}

static bool interpret_matched(struct builtin_call *call)
{
	const struct interpreter *interpreter = call->interpreter;
	uint64_t index = call->arguments[0].number;
	regmatch_t group;

	if (index >= interpreter->group_count)
		return !give_text(call, NO_GROUP_MESSAGE);
	group = interpreter->groups[index];
	if (group.rm_so >= 0)
		buffer_append(&call->text, interpreter->matched_text + group.rm_so,
			      group.rm_eo - group.rm_so);
	return true;
}

#define MEMORY_STRING(name, helper)                                                 \
	STRING(name, "ll"), .interpret = interpret_memory_string,                   \
			    GENERATED(generate_memory_string), .variant = (helper), \
			    .result_bytes_of = memory_string_bytes

const struct builtin text_builtins[] = {
	{ MEMORY_STRING("kernel_string_n", BPF_FUNC_probe_read_kernel_str) },
	{ MEMORY_STRING("user_string_n", BPF_FUNC_probe_read_user_str) },
	{ NUMBER("strlen", "s"), interpret_strlen, GENERATED(generate_strlen) },
	{ NUMBER("isinstr", "ss"), interpret_isinstr, GENERATED(generate_isinstr) },
	{ NUMBER("__byte_at", "sl"), interpret_byte_at, GENERATED(generate_byte_at) },
	{ STRING("substr", "sll"), interpret_substr, GENERATED(generate_substr),
	  .result_bytes_of = substring_bytes },
	{ STRING("text_str", "s"), interpret_text_str, GENERATED(generate_text_str),
	  .result_bytes_of = escaped_bytes },
	{ STRING("matched", "l"), interpret_matched, GENERATED(generate_matched),
	  .uses_groups = true },
	{ NUMBER("ngroups", ""), interpret_group_count, GENERATED(generate_group_count),
	  .uses_groups = true },
	{ .primitive.name = NULL },
};
