/* Most functions are inlined. One that is not has its locals above its caller's, after a call
 * record that holds the return point. */
#include "script/codegen/generator.h"

enum {
	/* Inlining a library that nests deeply could otherwise take all memory. */
	MAX_INSTRUCTIONS = 1 << 18,
};

struct call_record {
	struct location return_point;
	struct location caller_base;
	struct location result;
};

static bool sets_variable(const struct ir_node *node, void *variable)
{
	if (node->kind == IR_ASSIGN)
		return node->operands[0]->variable == variable;
	if (node->kind == IR_DELETE || node->kind == IR_TRY)
		return node->variable == variable;
	if (node->kind != IR_FOREACH)
		return false;
	for (uint32_t i = 0; i < node->foreach->array->key_count; i++) {
		if (node->foreach->keys[i] == variable)
			return true;
	}
	return node->foreach->value == variable;
}

static struct location new_local(struct generator *generator, const struct ir_variable *variable)
{
	return new_temporary(generator, plan_variable_bytes(generator->plan, variable));
}

/* The first `known` locals have their locations and values already. A number is returned in R0. */
static void generate_body(struct generator *generator, const struct ir_body *body, uint32_t known)
{
	struct scope *scope = &generator->scope;

	for (size_t i = known; i < body->locals.count; i++) {
		scope->locals[i] = new_local(generator, body->locals.items[i]);
		store_number(generator, scope->locals[i], 0);
	}
	scope->returned = new_label(generator);
	generate_statement(generator, body->code);
	if (scope->result.area)
		store_number(generator, scope->result, 0);
	emit_number(generator->code, R0, 0);
	code_bind_label(generator->code, scope->returned);
}

static struct location *new_locations(const struct ir_body *body)
{
	return must_calloc(body->locals.count + 1, sizeof(struct location));
}

static struct location inline_call(struct generator *generator, const struct ir_node *node)
{
	const struct ir_function *function = node->function;
	AUTO_FREE struct location *locals = new_locations(&function->body);
	struct scope outer = generator->scope;
	struct location result = { 0 };
	uint32_t top;

	if (function->result == TYPE_STRING)
		result = new_temporary(generator, plan_result_bytes(generator->plan, function));
	top = generator->top;
	evaluate_operands(generator, node, locals);
	for (uint32_t i = 0; i < node->count; i++) {
		const struct ir_variable *parameter = function->body.locals.items[i];
		struct location argument = locals[i];

		if (!ir_find(function->body.code, sets_variable, (void *)parameter))
			continue;
		locals[i] = new_local(generator, parameter);
		copy_value(generator, parameter->type, locals[i], argument);
	}
	generator->scope.caller = blamed_position(generator, node);
	generator->scope.locals = locals;
	generator->scope.result = result;
	if (generator->code->instructions.count > MAX_INSTRUCTIONS)
		refuse(generator, node, "this handler is too large for the kernel");
	else
		generate_body(generator, &function->body, node->count);
	generator->scope = outer;
	generator->top = top;
	return result;
}

/* The caller and the function both lay this out, from the function's base. */
static struct call_record new_call_record(struct generator *generator,
					  const struct ir_function *function,
					  struct location *parameters)
{
	struct call_record record;

	record.return_point = new_temporary(generator, sizeof(uint64_t));
	record.caller_base = new_temporary(generator, sizeof(uint64_t));
	record.result = new_temporary(generator, plan_result_bytes(generator->plan, function));
	for (uint32_t i = 0; i < function->parameter_count; i++)
		parameters[i] = new_local(generator, function->body.locals.items[i]);
	return record;
}

static uint32_t entry_point_of(struct generator *generator, const struct ir_function *function)
{
	struct called_function added = { .function = function };

	vector_for_each(called, &generator->called_functions) {
		if (called->function == function)
			return called->resume_point;
	}
	added.resume_point = new_resume_point(generator, new_label(generator));
	vector_push(&generator->called_functions, added);
	return added.resume_point;
}

static void enter_recursion(struct generator *generator, const struct ir_node *node)
{
	label_t allowed = new_label(generator);

	jump_if_value(generator, BPF_JLT, IN_FRAME(depth),
		      (int32_t)generator->runtime->options.limits.max_nesting, allowed);
	raise_error(generator, node, NESTING_MESSAGE);
	code_bind_label(generator->code, allowed);
	add_to(generator, IN_FRAME(depth), 1);
}

static struct location real_call(struct generator *generator, const struct ir_node *node)
{
	const struct ir_function *function = node->function;
	bool is_recursive = generator->plan->functions[function->index].is_recursive;
	AUTO_FREE struct location *arguments = new_locations(&function->body);
	AUTO_FREE struct location *parameters = new_locations(&function->body);
	label_t back = new_label(generator);
	struct call_record record;

	evaluate_operands(generator, node, arguments);
	spend_action(generator, node);
	if (is_recursive)
		enter_recursion(generator, node);
	record = new_call_record(generator, function, parameters);
	for (uint32_t i = 0; i < node->count; i++)
		copy_value(generator, node->operands[i]->type, parameters[i], arguments[i]);
	store_number(generator, record.return_point, (int32_t)new_resume_point(generator, back));
	copy_value(generator, TYPE_LONG, record.caller_base, IN_FRAME(base));
	add_to(generator, IN_FRAME(base), (int32_t)record.return_point.offset);
	resume_at(generator, entry_point_of(generator, function));

	code_bind_label(generator->code, back);
	if (is_recursive)
		add_to(generator, IN_FRAME(depth), -1);
	jump_if_value(generator, BPF_JNE, IN_FRAME(fault), 0, generator->scope.caught);
	load_number(generator, R0, record.result);
	return record.result;
}

struct location generate_call(struct generator *generator, const struct ir_node *node)
{
	if (generator->plan->functions[node->function->index].is_called)
		return real_call(generator, node);
	return inline_call(generator, node);
}

static void generate_function(struct generator *generator, struct called_function called)
{
	const struct ir_function *function = called.function;
	AUTO_FREE struct location *locals = new_locations(&function->body);
	struct call_record record;

	code_bind_label(generator->code, generator->resume_points.items[called.resume_point - 1]);
	generator->top = 0;
	record = new_call_record(generator, function, locals);
	generator->scope = (struct scope){ .locals = locals, .caught = new_label(generator) };
	if (function->result == TYPE_STRING)
		generator->scope.result = record.result;
	generate_body(generator, &function->body, function->parameter_count);
	if (function->result != TYPE_STRING)
		store_register(generator, record.result, R0);

	/* An error returns too, and the caller finds it in the frame. */
	code_bind_label(generator->code, generator->scope.caught);
	copy_value(generator, TYPE_LONG, IN_FRAME(base), record.caller_base);
	copy_value(generator, TYPE_LONG, IN_FRAME(resume), record.return_point);
	emit_number(generator->code, R0, 0);
	emit_exit(generator->code);
}

void generate_called_functions(struct generator *generator)
{
	generator->handler = NULL;
	for (size_t i = 0; i < generator->called_functions.count; i++)
		generate_function(generator, generator->called_functions.items[i]);
}

void generate_handler(struct generator *generator, const struct ir_handler *handler)
{
	AUTO_FREE struct location *locals = new_locations(&handler->body);

	generator->handler = handler;
	generator->top = 0;
	generator->scope = (struct scope){ .locals = locals, .caught = generator->finished };
	generate_body(generator, &handler->body, 0);
	emit_jump(generator->code, generator->finished);
}
