/* A primitive of the language, with both of its back ends. */
#pragma once

#include "lang/environment.h"

struct generator;
struct interpreter;
struct location;
struct plan;
struct program_request;

/* A call as the interpreter makes it. */
struct builtin_call {
	const struct builtin *builtin;
	struct interpreter *interpreter;
	/* runtime_options.context. */
	void *context;
	const struct ir_constant *arguments;
	/* The result, or after a failure the error's message in `text`. */
	int64_t number;
	struct buffer text;
};

/* A number is left in R0, and a string in the returned location. */
typedef struct location builtin_generator(struct generator *generator, const struct ir_node *call);

struct builtin {
	struct primitive primitive;
	/* Returns false for a script error. */
	bool (*interpret)(struct builtin_call *call);

	enum builtin_method {
		/* Refused in event handlers. */
		METHOD_NONE,
		/* `generate` emits code. */
		METHOD_GENERATED,
		/* `routine` is called with the arguments, which are numbers. It returns a number,
		 * or for a string takes a `struct script_text *` and its size before them. */
		METHOD_ROUTINE,
		/* The same, but the program's context comes first. */
		METHOD_CONTEXT_ROUTINE,
		/* It has no arguments and a constant result, so it is interpreted once; or
		 * `of_program`, if set, gives the result. */
		METHOD_CONSTANT,
		/* A string for each number below `table_size`, interpreted beforehand; else "". */
		METHOD_TABLE,
		/* Numbers give a string that only user space can make. An event handler gets a
		 * short token, which serves as a key or a value and is interpreted when it is
		 * printed. */
		METHOD_DEFERRED,
		/* It returns nothing, and is interpreted when the reader reaches it in the
		 * output. */
		METHOD_QUEUED,
	} method;
	/* For `interpret` and `generate`, where several builtins share them. */
	int variant;
	builtin_generator *generate;
	int64_t (*of_program)(const struct program_request *request);
	const char *routine;
	/* The other maps and programs of bpf/script/script.bpf.c that it needs, separated by
	 * spaces. */
	const char *parts;
	uint32_t table_size;
	/* The maximum size of its string, terminator included; 0 stands for MAXSTRINGLEN. */
	uint32_t result_bytes;
	/* Overrides that, where the size depends on the call. */
	uint32_t (*result_bytes_of)(const struct plan *plan, const struct ir_node *call);
	/* It accepts the tokens of METHOD_DEFERRED, which are otherwise expanded first. */
	bool takes_tokens;
	/* It needs `=~` to find where each group matched. */
	bool uses_groups;
};

/* One string of a METHOD_TABLE, which the caller frees. */
char *builtin_table_row(const struct builtin *builtin, void *context, uint32_t index);

static inline const struct builtin *builtin_of(const struct ir_node *call)
{
	return CONTAINER_OF(call->primitive, const struct builtin, primitive);
}
