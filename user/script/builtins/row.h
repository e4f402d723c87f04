/* Internal to this folder. Each file has a table of builtins, below their interpreted and generated
 * code. */
#pragma once

#include "script/codegen/generator.h"
#include "script/runtime/interpreter.h"

#define NUMBER(name, parameters) .primitive = { name, parameters, TYPE_LONG, true, NULL }
#define STRING(name, parameters) .primitive = { name, parameters, TYPE_STRING, true, NULL }
#define EFFECT(name, parameters) .primitive = { name, parameters, TYPE_NONE, false, NULL }

#define GENERATED(function) .method = METHOD_GENERATED, .generate = (function)
#define HELPER(id) GENERATED(generate_helper_call), .variant = (id)
#define ROUTINE(name) .method = METHOD_ROUTINE, .routine = (name)
#define TABLE(size) .method = METHOD_TABLE, .table_size = (size)

/* Each ends with a row without a name. */
extern const struct builtin clock_builtins[], constant_builtins[], control_builtins[],
	name_builtins[], stack_builtins[], task_builtins[], text_builtins[];

static inline bool give_number(struct builtin_call *call, int64_t number)
{
	call->number = number;
	return true;
}

static inline bool give_text(struct builtin_call *call, const char *text)
{
	buffer_printf(&call->text, "%s", text ? text : "");
	return true;
}

static inline bool interpret_zero(struct builtin_call *call)
{
	return give_number(call, 0);
}

static inline struct location generate_helper_call(struct generator *generator,
						   const struct ir_node *call)
{
	emit_helper(generator->code, builtin_of(call)->variant);
	return NO_LOCATION;
}
