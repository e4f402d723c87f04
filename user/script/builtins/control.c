/* Controlling the script, and naming the current probe point. */

#include "base/text.h"
#include "script/builtins/row.h"

static bool interpret_error(struct builtin_call *call)
{
	return !give_text(call, call->arguments[0].string);
}

static struct location generate_error(struct generator *generator, const struct ir_node *call)
{
	raise_script_error(generator, call, generate_string(generator, call->operands[0]));
	return NO_LOCATION;
}

static bool interpret_exit(struct builtin_call *call)
{
	runtime_end(call->interpreter->runtime);
	return true;
}

static struct location generate_exit(struct generator *generator,
				     __attribute__((unused)) const struct ir_node *call)
{
	generate_ending(generator);
	return NO_LOCATION;
}

static bool interpret_abort(struct builtin_call *call)
{
	call->interpreter->is_aborting = true;
	return interpret_exit(call);
}

static struct location generate_abort(struct generator *generator, const struct ir_node *call)
{
	generate_exit(generator, call);
	emit_jump(generator->code, generator->finished);
	return NO_LOCATION;
}

static bool interpret_warn(struct builtin_call *call)
{
	const char *text = call->arguments[0].string;
	AUTO_FREE char *line =
		must_format("%.*s", (int)strlen(text) - text_ends_with(text, "\n"), text);

	runtime_warn(call->interpreter->runtime, line);
	return true;
}

static bool interpret_point_name(struct builtin_call *call)
{
	const struct interpreter *interpreter = call->interpreter;

	return give_text(call, site_name(&interpreter->runtime->options, interpreter->site,
					 call->builtin->variant));
}

static struct location generate_point_name(struct generator *generator, const struct ir_node *call)
{
	return generate_site_name(generator, builtin_of(call)->variant);
}

static uint32_t point_name_bytes(const struct plan *plan, const struct ir_node *call)
{
	size_t longest = 0;

	vector_for_each(handler, &plan->options->program->handlers) {
		vector_for_each(site, &(*handler)->sites) {
			size_t length =
				strlen(site_name(plan->options, site, builtin_of(call)->variant));

			longest = MAX(longest, length);
		}
	}
	return longest + 1;
}

static struct location generate_event_value(struct generator *generator, const struct ir_node *call)
{
	struct location index = evaluate(generator, call->operands[0]);
	struct code *code = generator->code;

	if (index.area == AREA_NUMBER || !generator->request->entry) {
		load_number(generator, R0, event_value(generator, index.number));
		return NO_LOCATION;
	}
	generator->used_event_values = UINT32_MAX;
	load_number(generator, R0, index);
	emit_operation_with(code, BPF_AND, R0, SCRIPT_EVENT_VALUES - 1);
	emit_operation_with(code, BPF_LSH, R0, 3);
	load_address(generator, R1, IN_FRAME(values));
	emit_operation(code, BPF_ADD, R1, R0);
	emit_load(code, BPF_DW, R0, R1, 0);
	return NO_LOCATION;
}

static bool interpret_system(struct builtin_call *call)
{
	printer_emit(call->interpreter->runtime, OUTPUT_COMMAND, call->arguments[0].string);
	return true;
}

static int64_t has_arguments(const struct program_request *request)
{
	return request->has_arguments;
}

#define POINT_NAME(name, kind)                                                               \
	STRING(name, ""), .interpret = interpret_point_name, GENERATED(generate_point_name), \
			  .variant = (kind), .result_bytes_of = point_name_bytes

const struct builtin control_builtins[] = {
	{ EFFECT("error", "s"), interpret_error, GENERATED(generate_error), .takes_tokens = true },
	{ EFFECT("exit", ""), interpret_exit, GENERATED(generate_exit) },
	{ EFFECT("abort", ""), interpret_abort, GENERATED(generate_abort) },
	{ EFFECT("warn", "s"), interpret_warn, .method = METHOD_QUEUED },
	{ EFFECT("system", "s"), interpret_system, .method = METHOD_QUEUED },
	{ POINT_NAME("pp", SITE_POINT) },
	{ POINT_NAME("pn", SITE_ALIAS) },
	{ POINT_NAME("ppfunc", SITE_FUNCTION) },
	{ NUMBER("__event_value", "l"), interpret_zero, GENERATED(generate_event_value) },
	{ NUMBER("__has_arguments", ""), interpret_zero, .method = METHOD_CONSTANT,
	  .of_program = has_arguments },
	{ NUMBER("__needs_registers", ""), interpret_zero, .method = METHOD_CONSTANT },
	{ .primitive.name = NULL },
};
