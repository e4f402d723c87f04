#include "script/codegen/generator.h"

/* Point 0 is the end of the run. */
uint32_t new_resume_point(struct generator *generator, label_t label)
{
	vector_push(&generator->resume_points, label);
	return generator->resume_points.count;
}

uint32_t bind_resume_point(struct generator *generator)
{
	label_t label = new_label(generator);

	code_bind_label(generator->code, label);
	return new_resume_point(generator, label);
}

void resume_at(struct generator *generator, uint32_t point)
{
	store_number(generator, IN_FRAME(resume), (int32_t)point);
	emit_number(generator->code, R0, 0);
	emit_exit(generator->code);
}

void spend_action(struct generator *generator, const struct ir_node *node)
{
	label_t allowed = new_label(generator);

	if (node->position.source->is_library)
		return;
	add_to(generator, IN_FRAME(actions), 1);
	emit_jump_if(generator->code, BPF_JLE, R1,
		     (int32_t)generator->runtime->options.limits.max_action, allowed);
	raise_error(generator, node, ACTIONS_MESSAGE);
	code_bind_label(generator->code, allowed);
}

void generate_loop_body(struct generator *generator, const struct ir_node *body, label_t end)
{
	struct scope outer = generator->scope;

	generator->scope.loop_end = end;
	generator->scope.loop_step = new_label(generator);
	generate_statement(generator, body);
	code_bind_label(generator->code, generator->scope.loop_step);
	generator->scope = outer;
}

static void generate_loop(struct generator *generator, const struct ir_node *node)
{
	uint32_t start = bind_resume_point(generator);
	label_t end = new_label(generator);

	if (node->operands[0])
		generate_jump(generator, node->operands[0], false, end);
	spend_action(generator, node);
	generate_loop_body(generator, node->operands[1], end);
	generate_statement(generator, node->operands[2]);
	resume_at(generator, start);
	code_bind_label(generator->code, end);
}

static void generate_if(struct generator *generator, const struct ir_node *node)
{
	const struct ir_node *when_false = node->count > 2 ? node->operands[2] : NULL;
	label_t otherwise = new_label(generator);
	label_t end = new_label(generator);
	int64_t condition;

	if (constant_number(generator, node->operands[0], &condition)) {
		generate_statement(generator, condition ? node->operands[1] : when_false);
		return;
	}
	generate_jump(generator, node->operands[0], false, otherwise);
	generate_statement(generator, node->operands[1]);
	emit_jump(generator->code, end);
	code_bind_label(generator->code, otherwise);
	generate_statement(generator, when_false);
	code_bind_label(generator->code, end);
}

static void generate_return(struct generator *generator, const struct ir_node *node)
{
	const struct ir_node *value = node->count ? node->operands[0] : NULL;
	struct location result = generator->scope.result;

	if (value && value->type == TYPE_LONG) {
		generate_number(generator, value);
	} else {
		if (value && result.area)
			copy_string(generator, result, generate_string(generator, value));
		else if (result.area)
			store_number(generator, result, 0);
		else
			generate_statement(generator, value);
		emit_number(generator->code, R0, 0);
	}
	emit_jump(generator->code, generator->scope.returned);
}

static void generate_try(struct generator *generator, const struct ir_node *node)
{
	struct code *code = generator->code;
	label_t outer = generator->scope.caught;
	label_t end = new_label(generator);
	struct location message = { 0 };

	/* Below the body's temporaries, one of which may hold the message. */
	if (node->variable)
		message = new_temporary(generator,
					plan_variable_bytes(generator->plan, node->variable));
	generator->scope.caught = new_label(generator);
	generate_statement(generator, node->operands[0]);
	emit_jump(code, end);
	code_bind_label(code, generator->scope.caught);
	generator->scope.caught = outer;

	store_number(generator, IN_FRAME(fault), 0);
	if (node->variable) {
		load_address(generator, R1, message);
		emit_number(code, R2, message.bytes);
		load_number(generator, R3, IN_FRAME(fault_message));
		emit_helper(code, BPF_FUNC_probe_read_kernel_str);
		set_scalar(generator, node->variable, message);
	}
	generate_statement(generator, node->operands[1]);
	code_bind_label(code, end);
}

static void generate_expression(struct generator *generator, const struct ir_node *node)
{
	if (node->kind == IR_CALL)
		generate_call(generator, node);
	else if (node->kind == IR_PRIMITIVE)
		generate_builtin(generator, node);
	else if (node->kind == IR_FORMAT)
		generate_format(generator, node);
	else if (node->kind == IR_ASSIGN)
		generate_assignment(generator, node);
	else if (node->type == TYPE_STRING)
		generate_string(generator, node);
	else
		generate_number(generator, node);
}

void generate_statement(struct generator *generator, const struct ir_node *node)
{
	uint32_t top = generator->top;

	if (!node)
		return;
	switch (node->kind) {
	case IR_BLOCK:
		for (uint32_t i = 0; i < node->count; i++)
			generate_statement(generator, node->operands[i]);
		break;
	case IR_IF:
		generate_if(generator, node);
		break;
	case IR_LOOP:
		generate_loop(generator, node);
		break;
	case IR_FOREACH:
		generate_foreach(generator, node);
		break;
	case IR_BREAK:
		emit_jump(generator->code, generator->scope.loop_end);
		break;
	case IR_CONTINUE:
		emit_jump(generator->code, generator->scope.loop_step);
		break;
	case IR_RETURN:
		generate_return(generator, node);
		break;
	case IR_DELETE:
		generate_delete(generator, node);
		break;
	case IR_TRY:
		generate_try(generator, node);
		break;
	default:
		generate_expression(generator, node);
		break;
	}
	generator->top = top;
}
