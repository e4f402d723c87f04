#include "script/runtime/interpreter.h"

#include <errno.h>
#include <inttypes.h>

#include "script/runtime/format.h"

enum {
	/* These handlers delay no traced task, so they get this multiple of MAXACTION. */
	ACTION_FACTOR = 10,
	/* Keeps the C stack within bounds, whatever MAXNESTING is. */
	MAX_NODE_DEPTH = 5000,
};

enum flow interpreter_raise(struct interpreter *interpreter, const struct ir_node *node,
			    const char *message)
{
	bool blames_caller = node->position.source->is_library && interpreter->caller.source;

	free(interpreter->error);
	interpreter->error = must_strdup(message);
	interpreter->error_position = blames_caller ? interpreter->caller : node->position;
	return FLOW_ERROR;
}

const void *interpreter_read(struct interpreter *interpreter, enum kernel_request request,
			     uint64_t address, uint32_t bytes, struct buffer *message)
{
	bool is_user = request == READ_USER_BYTES || request == READ_USER_STRING;
	const void *read = service_read(&interpreter->runtime->reader, request, address, bytes);

	if (read)
		return read;
	interpreter->error_has_address = errno == EFAULT;
	interpreter->error_address = address;
	if (errno == EFAULT)
		buffer_printf(message,
			      is_user ? BAD_USER_ADDRESS_MESSAGE : BAD_KERNEL_ADDRESS_MESSAGE);
	else
		buffer_printf(message, "cannot read memory, which takes root: %s", strerror(errno));
	return NULL;
}

/* Cuts the text to MAXSTRINGLEN. */
static struct ir_constant string_value(const struct interpreter *interpreter, const char *text)
{
	int max = (int)interpreter->runtime->options.limits.max_string_bytes - 1;

	if (strnlen(text, max + 1) > (size_t)max)
		__sync_fetch_and_add(&interpreter->runtime->shared.state->cut_strings, 1);
	return (struct ir_constant){ .string = must_format("%.*s", max, text) };
}

static struct ir_constant empty_value(enum ir_type type)
{
	return (struct ir_constant){ .string = type == TYPE_STRING ? must_strdup("") : NULL };
}

int interpreter_compare(const struct interpreter *interpreter, struct ir_constant a,
			struct ir_constant b)
{
	AUTO_BUFFER struct buffer left = { 0 };
	AUTO_BUFFER struct buffer right = { 0 };

	if (!a.string || !b.string)
		return COMPARE(a.number, b.number);
	if (!token_is_in(a.string) && !token_is_in(b.string))
		return strcmp(a.string, b.string);
	token_expand(&interpreter->runtime->tokens, &left, a.string);
	token_expand(&interpreter->runtime->tokens, &right, b.string);
	return strcmp(buffer_text(&left), buffer_text(&right));
}

static uint64_t wrapping_result(enum ir_operator op, uint64_t left, uint64_t right)
{
	switch (op) {
	case OP_ADD:
		return left + right;
	case OP_SUBTRACT:
		return left - right;
	case OP_MULTIPLY:
		return left * right;
	case OP_DIVIDE:
		return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
	case OP_REMAINDER:
		return right == UINT64_MAX ? 0 : (uint64_t)((int64_t)left % (int64_t)right);
	case OP_AND:
		return left & right;
	case OP_OR:
		return left | right;
	case OP_XOR:
		return left ^ right;
	case OP_SHIFT_LEFT:
		return left << (right & 63);
	case OP_SHIFT_RIGHT:
		return (uint64_t)((int64_t)left >> (right & 63));
	case OP_SHIFT_RIGHT_UNSIGNED:
		return left >> (right & 63);
	case OP_EQUAL:
		return left == right;
	case OP_NOT_EQUAL:
		return left != right;
	case OP_LESS:
		return (int64_t)left < (int64_t)right;
	case OP_LESS_OR_EQUAL:
		return (int64_t)left <= (int64_t)right;
	case OP_GREATER:
		return (int64_t)left > (int64_t)right;
	case OP_GREATER_OR_EQUAL:
		return (int64_t)left >= (int64_t)right;
	default:
		return right;
	}
}

bool apply_operator(enum ir_operator op, int64_t left, int64_t right, int64_t *result)
{
	if (!right && (op == OP_DIVIDE || op == OP_REMAINDER))
		return false;
	*result = (int64_t)wrapping_result(op, left, right);
	return true;
}

enum flow interpret_operator(struct interpreter *interpreter, const struct ir_node *node,
			     struct ir_constant left, struct ir_constant right,
			     struct ir_constant *result)
{
	AUTO_BUFFER struct buffer text = { 0 };

	if (node->op == OP_CONCATENATE) {
		token_expand(&interpreter->runtime->tokens, &text, left.string);
		token_expand(&interpreter->runtime->tokens, &text, right.string);
		*result = string_value(interpreter, buffer_text(&text));
		return FLOW_ON;
	}
	if (left.string) {
		left.number = interpreter_compare(interpreter, left, right);
		right.number = 0;
	}
	if (!apply_operator(node->op, left.number, right.number, &result->number))
		return interpreter_raise(interpreter, node, DIVISION_MESSAGE);
	return FLOW_ON;
}

enum flow interpret_all(struct interpreter *interpreter, struct ir_node *const *nodes,
			uint32_t count, struct keys *values)
{
	enum flow flow = FLOW_ON;

	for (uint32_t i = 0; i < count && !flow; i++)
		flow = interpret(interpreter, nodes[i], &values->parts[values->count++]);
	return flow;
}

static enum flow interpret_statement(struct interpreter *interpreter, const struct ir_node *node)
{
	AUTO_VALUE struct ir_constant unused = { 0 };

	return interpret(interpreter, node, &unused);
}

enum flow interpreter_spend_steps(struct interpreter *interpreter, const struct ir_node *node,
				  uint64_t steps)
{
	if (interpreter->steps_left < steps)
		return interpreter_raise(interpreter, node, ACTIONS_MESSAGE);
	interpreter->steps_left -= steps;
	return FLOW_ON;
}

static enum flow spend_action(struct interpreter *interpreter, const struct ir_node *node)
{
	if (node->position.source->is_library)
		return interpreter_spend_steps(interpreter, node, 1);
	if (!interpreter->actions_left)
		return interpreter_raise(interpreter, node, ACTIONS_MESSAGE);
	interpreter->actions_left--;
	return FLOW_ON;
}

static enum flow interpret_constant(struct interpreter *interpreter, const struct ir_node *node,
				    struct ir_constant *result)
{
	struct ir_constant constant = { 0 };

	if (node->kind == IR_NUMBER)
		constant.number = node->number;
	else if (node->kind == IR_STRING)
		constant.string = node->string;
	else if (node->kind == IR_SITE_CONSTANT)
		constant = interpreter->site->constants[node->index];
	*result = constant.string ? string_value(interpreter, constant.string) : constant;
	return FLOW_ON;
}

static enum flow interpret_binary(struct interpreter *interpreter, const struct ir_node *node,
				  struct ir_constant *result)
{
	AUTO_KEYS struct keys sides = { 0 };
	enum flow flow = interpret_all(interpreter, node->operands, 2, &sides);

	return flow ? flow
		    : interpret_operator(interpreter, node, sides.parts[0], sides.parts[1], result);
}

static enum flow interpret_if(struct interpreter *interpreter, const struct ir_node *node,
			      struct ir_constant *result)
{
	struct ir_constant condition = { 0 };
	enum flow flow = interpret(interpreter, node->operands[0], &condition);

	if (flow || (!condition.number && node->count < 3))
		return flow;
	return interpret(interpreter, node->operands[condition.number ? 1 : 2], result);
}

static enum flow interpret_load(struct interpreter *interpreter, const struct ir_node *node,
				struct ir_constant *result)
{
	AUTO_BUFFER struct buffer message = { 0 };
	struct ir_constant address = { 0 };
	enum flow flow = interpret(interpreter, node->operands[0], &address);
	struct slice bytes = { .left = node->load.bytes };

	if (flow)
		return flow;
	bytes.next = interpreter_read(interpreter,
				      node->load.is_user ? READ_USER_BYTES : READ_KERNEL_BYTES,
				      address.number, node->load.bytes, &message);
	if (!bytes.next)
		return interpreter_raise(interpreter, node, buffer_text(&message));
	result->number = node->load.is_signed ? slice_signed_fixed(&bytes, node->load.bytes)
					      : (int64_t)slice_fixed(&bytes, node->load.bytes);
	return FLOW_ON;
}

static struct ir_constant *new_locals(const struct ir_body *body, uint32_t parameter_count)
{
	struct ir_constant *locals = must_calloc(body->locals.count + 1, sizeof(*locals));

	for (size_t i = parameter_count; i < body->locals.count; i++)
		locals[i] = empty_value(body->locals.items[i]->type);
	return locals;
}

static void free_locals(const struct ir_body *body, struct ir_constant *locals)
{
	for (size_t i = 0; i < body->locals.count; i++)
		value_free(&locals[i]);
	free(locals);
}

static enum flow run_function(struct interpreter *interpreter, const struct ir_node *node,
			      struct ir_constant *locals, struct ir_constant *result)
{
	const struct runtime *runtime = interpreter->runtime;
	const struct function_plan *plan = &runtime->plan.functions[node->function->index];
	struct ir_constant *outer_locals = interpreter->locals;
	struct position outer_caller = interpreter->caller;
	enum flow flow = plan->is_called ? spend_action(interpreter, node) : FLOW_ON;

	if (flow)
		return flow;
	if (plan->is_recursive && interpreter->recursion >= runtime->options.limits.max_nesting)
		return interpreter_raise(interpreter, node, NESTING_MESSAGE);
	if (!node->position.source->is_library)
		interpreter->caller = node->position;
	interpreter->recursion += plan->is_recursive;
	interpreter->locals = locals;
	flow = interpret_statement(interpreter, node->function->body.code);
	interpreter->locals = outer_locals;
	interpreter->recursion -= plan->is_recursive;
	interpreter->caller = outer_caller;

	*result = interpreter->result;
	interpreter->result = (struct ir_constant){ 0 };
	if (node->function->result == TYPE_STRING && !result->string)
		*result = empty_value(TYPE_STRING);
	return flow == FLOW_RETURN ? FLOW_ON : flow;
}

static enum flow interpret_call(struct interpreter *interpreter, const struct ir_node *node,
				struct ir_constant *result)
{
	struct ir_constant *locals = new_locals(&node->function->body, node->count);
	enum flow flow = FLOW_ON;

	for (uint32_t i = 0; i < node->count && !flow; i++)
		flow = interpret(interpreter, node->operands[i], &locals[i]);
	if (!flow)
		flow = run_function(interpreter, node, locals, result);
	free_locals(&node->function->body, locals);
	return flow;
}

struct ir_constant interpreter_expand(const struct interpreter *interpreter,
				      struct ir_constant value)
{
	struct buffer text = { 0 };

	if (!value.string)
		return value;
	token_expand(&interpreter->runtime->tokens, &text, value.string);
	return (struct ir_constant){ .string = buffer_text(&text) };
}

enum flow interpret_builtin(struct interpreter *interpreter, const struct ir_node *node,
			    const struct keys *arguments, struct ir_constant *result)
{
	struct runtime *runtime = interpreter->runtime;
	const struct builtin *builtin = builtin_of(node);
	AUTO_KEYS struct keys texts = { .count = arguments->count };
	struct builtin_call call = { builtin,
				     interpreter,
				     runtime->options.context,
				     builtin->takes_tokens ? arguments->parts : texts.parts,
				     0,
				     { 0 } };
	enum flow flow = FLOW_ON;

	for (uint32_t i = 0; i < arguments->count; i++)
		texts.parts[i] = interpreter_expand(interpreter, arguments->parts[i]);
	if (builtin->method == METHOD_DEFERRED) {
		token_append(&runtime->tokens, &call.text, builtin, arguments->parts);
	} else if (builtin->method != METHOD_TABLE ||
		   (uint64_t)arguments->parts[0].number < builtin->table_size) {
		flow = builtin->interpret(&call) ? FLOW_ON : FLOW_ERROR;
	}

	if (flow)
		interpreter_raise(interpreter, node, buffer_text(&call.text));
	else if (builtin->primitive.result == TYPE_STRING)
		*result = string_value(interpreter, buffer_text(&call.text));
	else
		result->number = call.number;
	buffer_free(&call.text);
	return interpreter->is_aborting ? FLOW_ABORT : flow;
}

static enum flow interpret_primitive(struct interpreter *interpreter, const struct ir_node *node,
				     struct ir_constant *result)
{
	AUTO_KEYS struct keys arguments = { 0 };
	enum flow flow = interpret_all(interpreter, node->operands, node->count, &arguments);

	return flow ? flow : interpret_builtin(interpreter, node, &arguments, result);
}

/* Puts the memory that %m or %M shows in place of its address. */
static enum flow read_piece_memory(struct interpreter *interpreter, const struct ir_node *node,
				   const struct ir_format_piece *piece, struct keys *operands)
{
	struct ir_constant *value = &operands->parts[operands->count - 1];
	uint32_t length = piece_memory_bytes(piece_precision(piece, operands->parts));
	AUTO_BUFFER struct buffer message = { 0 };
	const void *bytes = interpreter_read(
		interpreter, piece->flags & FORMAT_ALTERNATE ? READ_USER_BYTES : READ_KERNEL_BYTES,
		value->number, length, &message);

	if (!bytes)
		return interpreter_raise(interpreter, node, buffer_text(&message));
	value->string = memcpy(must_calloc(length + 1, 1), bytes, length);
	return FLOW_ON;
}

static enum flow interpret_format(struct interpreter *interpreter, const struct ir_node *node,
				  struct ir_constant *result)
{
	struct ir_node *const *next = node->operands;
	AUTO_BUFFER struct buffer text = { 0 };

	for (uint32_t i = 0; i < node->format->count; i++) {
		const struct ir_format_piece *piece = &node->format->pieces[i];
		uint32_t count = piece_operand_count(piece);
		AUTO_KEYS struct keys operands = { 0 };
		enum flow flow;

		if (piece->conversion == 'H')
			flow = interpret_buckets(interpreter, *next,
						 &operands.parts[operands.count++]);
		else
			flow = interpret_all(interpreter, next, count, &operands);
		if (!flow && piece_reads_memory(piece))
			flow = read_piece_memory(interpreter, node, piece, &operands);
		if (flow)
			return flow;
		next += count;
		format_piece(&text, piece, operands.parts, count ? next[-1] : NULL,
			     &interpreter->runtime->tokens);
	}
	if (node->type == TYPE_STRING)
		*result = string_value(interpreter, buffer_text(&text));
	else
		printer_write(interpreter->runtime, &text);
	return FLOW_ON;
}

static enum flow interpret_match(struct interpreter *interpreter, const struct ir_node *node,
				 struct ir_constant *result)
{
	struct hash_map *regexes = &interpreter->runtime->regexes;
	regex_t *regex = hash_map_get_pointer(regexes, (uintptr_t)node->string);
	AUTO_VALUE struct ir_constant subject = { 0 };
	enum flow flow = interpret(interpreter, node->operands[0], &subject);
	char *text;

	if (flow)
		return flow;
	if (!regex) {
		regex = must_calloc(1, sizeof(*regex));
		if (regcomp(regex, node->string, REG_EXTENDED)) {
			free(regex);
			return interpreter_raise(interpreter, node, "invalid regular expression");
		}
		hash_map_set_pointer(regexes, (uintptr_t)node->string, regex);
	}
	text = (char *)interpreter_expand(interpreter, subject).string;
	result->number = !regexec(regex, text, REGEX_GROUPS, interpreter->groups, 0);
	interpreter->group_count = result->number ? MIN(regex->re_nsub + 1, REGEX_GROUPS) : 0;
	free(interpreter->matched_text);
	interpreter->matched_text = text;
	return FLOW_ON;
}

static enum flow interpret_block(struct interpreter *interpreter, const struct ir_node *node)
{
	enum flow flow = FLOW_ON;

	for (uint32_t i = 0; i < node->count && !flow; i++)
		flow = interpret_statement(interpreter, node->operands[i]);
	return flow;
}

static enum flow interpret_loop(struct interpreter *interpreter, const struct ir_node *node)
{
	for (;;) {
		struct ir_constant condition = { .number = !node->operands[0] };
		enum flow flow = interpret(interpreter, node->operands[0], &condition);

		if (flow || !condition.number)
			return flow;
		flow = spend_action(interpreter, node);
		if (!flow)
			flow = interpret_statement(interpreter, node->operands[1]);
		if (flow == FLOW_BREAK)
			return FLOW_ON;
		if (flow == FLOW_ON || flow == FLOW_CONTINUE)
			flow = interpret_statement(interpreter, node->operands[2]);
		if (flow)
			return flow;
	}
}

static enum flow interpret_return(struct interpreter *interpreter, const struct ir_node *node)
{
	AUTO_VALUE struct ir_constant value = { 0 };
	enum flow flow = node->count ? interpret(interpreter, node->operands[0], &value) : FLOW_ON;

	if (flow)
		return flow;
	interpreter->result = value_copy(value);
	return FLOW_RETURN;
}

static enum flow interpret_try(struct interpreter *interpreter, const struct ir_node *node)
{
	enum flow flow = interpret_statement(interpreter, node->operands[0]);

	if (flow != FLOW_ERROR)
		return flow;
	interpreter->error_has_address = false;
	if (node->variable) {
		AUTO_VALUE struct ir_constant message =
			string_value(interpreter, interpreter->error);

		interpreter_set(interpreter, node->variable, message);
	}
	return interpret_statement(interpreter, node->operands[1]);
}

static enum flow interpret_control(struct interpreter *interpreter, const struct ir_node *node,
				   __attribute__((unused)) struct ir_constant *result)
{
	switch (node->kind) {
	case IR_BLOCK:
		return interpret_block(interpreter, node);
	case IR_LOOP:
		return interpret_loop(interpreter, node);
	case IR_RETURN:
		return interpret_return(interpreter, node);
	case IR_TRY:
		return interpret_try(interpreter, node);
	default:
		return node->kind == IR_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
	}
}

static node_interpreter *const interpreters[] = {
	[IR_NUMBER] = interpret_constant,
	[IR_STRING] = interpret_constant,
	[IR_SITE_CONSTANT] = interpret_constant,
	[IR_CONTEXT] = interpret_constant,
	[IR_VARIABLE] = interpret_variable,
	[IR_ASSIGN] = interpret_assignment,
	[IR_BINARY] = interpret_binary,
	[IR_IF] = interpret_if,
	[IR_LOAD] = interpret_load,
	[IR_CALL] = interpret_call,
	[IR_PRIMITIVE] = interpret_primitive,
	[IR_FORMAT] = interpret_format,
	[IR_EXTRACT] = interpret_extraction,
	[IR_CONTAINS] = interpret_contains,
	[IR_MATCH] = interpret_match,
	[IR_BLOCK] = interpret_control,
	[IR_LOOP] = interpret_control,
	[IR_FOREACH] = interpret_foreach,
	[IR_BREAK] = interpret_control,
	[IR_CONTINUE] = interpret_control,
	[IR_RETURN] = interpret_control,
	[IR_DELETE] = interpret_delete,
	[IR_TRY] = interpret_control,
};

enum flow interpret(struct interpreter *interpreter, const struct ir_node *node,
		    struct ir_constant *result)
{
	enum flow flow;

	if (!node)
		return FLOW_ON;
	if (interpreter->node_depth >= MAX_NODE_DEPTH)
		return interpreter_raise(interpreter, node, NESTING_MESSAGE);
	interpreter->node_depth++;
	flow = interpreters[node->kind](interpreter, node, result);
	interpreter->node_depth--;
	return flow;
}

void interpreter_free(struct interpreter *interpreter)
{
	value_free(&interpreter->result);
	free(interpreter->error);
	free(interpreter->matched_text);
}

void interpret_handler(struct runtime *runtime, const struct ir_handler *handler,
		       const struct ir_site *site)
{
	struct interpreter interpreter = {
		.runtime = runtime,
		.site = site,
		.locals = new_locals(&handler->body, 0),
		.actions_left = (uint64_t)runtime->options.limits.max_action * ACTION_FACTOR,
	};

	interpreter.steps_left = interpreter.actions_left * STEPS_PER_ACTION;
	if (interpret_statement(&interpreter, handler->body.code) == FLOW_ERROR) {
		AUTO_BUFFER struct buffer message = { 0 };

		buffer_printf(&message, "%s", interpreter.error);
		if (interpreter.error_has_address)
			buffer_printf(&message, " at 0x%" PRIx64, interpreter.error_address);
		runtime_fail(runtime, interpreter.error_position, buffer_text(&message));
	}
	free_locals(&handler->body, interpreter.locals);
	interpreter_free(&interpreter);
}
