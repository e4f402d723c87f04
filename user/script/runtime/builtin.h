/* A primitive of the language, with both of its back ends. */
#pragma once

#include "lang/environment.h"

struct generator;
struct interpreter;
struct place;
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

/* A number is left in R0, and a string in the place returned. */
typedef struct place builtin_generator(struct generator *generator, const struct ir_node *call);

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
		/* It takes nothing and its number never changes, so it is interpreted once;
		 * or, if there is one, asked of `of_program`. */
		METHOD_CONSTANT,
		/* A string for each number below `table_size`, interpreted beforehand; else "". */
		METHOD_TABLE,
		/* Numbers give a string that only user space can make. An event handler gets a
		 * short token, which serves as a key or a value and is interpreted when it is
		 * printed. */
		METHOD_DEFERRED,
		/* It yields nothing, and is interpreted when its turn in the output comes. */
		METHOD_QUEUED,
	} method;
	/* For `interpret` and `generate`, where several builtins share them. */
	int variant;
	builtin_generator *generate;
	int64_t (*of_program)(const struct program_request *request);
	const char *routine;
	/* What else of bpf/script/script.bpf.c it needs: maps and programs, between spaces. */
	const char *parts;
	uint32_t table_size;
	/* The most that its string can take, terminator included; 0 stands for MAXSTRINGLEN. */
	uint32_t result_bytes;
	/* In place of that, where it depends on the call. */
	uint32_t (*result_bytes_of)(const struct plan *plan, const struct ir_node *call);
	/* It makes sense of the tokens of METHOD_DEFERRED, which otherwise are expanded for it. */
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
