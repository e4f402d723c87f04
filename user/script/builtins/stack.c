/* Stacks and symbols. */

#include "base/text.h"
#include "script/builtins/row.h"
#include "script/script.h"

#define NO_STACK_MESSAGE "this text is not a stack from backtrace() or ubacktrace()"

enum {
	KERNEL_NAME_BYTES = 128,
};

static bool interpret_user_stack_text(struct builtin_call *call)
{
	backtraces_append_user_stack(((struct script *)call->context)->backtraces,
				     call->arguments[0].number, call->arguments[1].number,
				     &call->text);
	return true;
}

static bool interpret_user_address_text(struct builtin_call *call)
{
	backtraces_append_user_address(((struct script *)call->context)->backtraces,
				       call->arguments[0].number, call->arguments[1].number,
				       call->arguments[2].number, &call->text);
	return true;
}

static bool interpret_kernel_stack_text(struct builtin_call *call)
{
	struct script *script = call->context;

	backtraces_append_kernel_stack(
		script->backtraces, routine_object_map(&script->object, "kernel_stacks"),
		call->arguments[0].number, call->arguments[1].number, &call->text);
	return true;
}

static bool interpret_kernel_name(struct builtin_call *call)
{
	backtraces_append_kernel_address(((struct script *)call->context)->backtraces,
					 call->arguments[0].number, STYLE_NAME, &call->text);
	return true;
}

static bool interpret_kernel_address_text(struct builtin_call *call)
{
	backtraces_append_kernel_address(((struct script *)call->context)->backtraces,
					 call->arguments[0].number, call->arguments[1].number,
					 &call->text);
	return true;
}

static bool interpret_deferred_number(struct builtin_call *call)
{
	const char *text = call->arguments[0].string;

	if (!*text)
		return true;
	if (!text_starts_with(text, TOKEN_OPEN) || strlen(text) < TOKEN_HEAD_BYTES)
		return !give_text(call, NO_STACK_MESSAGE);
	return give_number(call, (int64_t)strtoull(text + TOKEN_HEAD_BYTES, NULL, 16));
}

static struct location generate_deferred_number(struct generator *generator,
						const struct ir_node *call)
{
	struct location token = generate_string(generator, call->operands[0]);
	struct code *code = generator->code;
	label_t done = new_label(generator);
	label_t is_token = new_label(generator);
	uint16_t opening;

	memcpy(&opening, TOKEN_OPEN, sizeof(opening));
	emit_number(code, R0, 0);
	load_address(generator, R1, token);
	emit_load(code, BPF_H, R2, R1, 0);
	emit_jump_if(code, BPF_JEQ, R2, opening, is_token);
	emit_load(code, BPF_B, R2, R1, 0);
	emit_jump_if(code, BPF_JEQ, R2, 0, done);
	raise_error(generator, call, NO_STACK_MESSAGE);
	code_bind_label(code, is_token);
	emit_operation_with(code, BPF_ADD, R1, TOKEN_HEAD_BYTES);
	load_address(generator, R2, new_temporary(generator, sizeof(struct script_word)));
	call_routine(generator, "script_parse_hexadecimal");
	code_bind_label(code, done);
	return NO_LOCATION;
}

const struct builtin stack_builtins[] = {
	{ NUMBER("__user_stack", ""), interpret_zero, ROUTINE("take_user_stack"),
	  .parts = "stack_scratch sent_stacks" },
	{ NUMBER("__user_address", "l"), interpret_zero, ROUTINE("take_user_address"),
	  .parts = "stack_scratch sent_stacks" },
	{ NUMBER("__kernel_stack", ""), interpret_zero, .method = METHOD_CONTEXT_ROUTINE,
	  .routine = "take_kernel_stack", .parts = "stack_scratch kernel_stacks" },
	{ STRING("symname", "l"), interpret_kernel_name, ROUTINE("name_kernel_address"),
	  .result_bytes = KERNEL_NAME_BYTES },
	{ STRING("__user_stack_text", "ll"), interpret_user_stack_text, .method = METHOD_DEFERRED },
	{ STRING("__user_address_text", "lll"), interpret_user_address_text,
	  .method = METHOD_DEFERRED },
	{ STRING("__kernel_stack_text", "ll"), interpret_kernel_stack_text,
	  .method = METHOD_DEFERRED },
	{ STRING("__kernel_address_text", "ll"), interpret_kernel_address_text,
	  .method = METHOD_DEFERRED },
	{ NUMBER("__deferred_number", "s"), interpret_deferred_number,
	  GENERATED(generate_deferred_number), .takes_tokens = true },
	{ .primitive.name = NULL },
};
