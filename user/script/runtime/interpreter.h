/* Interprets the IR, for the handlers that need no kernel: begin, end, error and timers. */
#pragma once

#include <regex.h>

#include "bpf/abi/script_regex.h"
#include "script/runtime/state.h"

/* How a node ended. All but the first unwind. */
enum flow {
	FLOW_ON,
	FLOW_BREAK,
	FLOW_CONTINUE,
	FLOW_RETURN,
	FLOW_ERROR,
	FLOW_ABORT,
};

struct interpreter {
	struct runtime *runtime;
	const struct ir_site *site;
	struct ir_constant *locals;
	/* What the body being run will yield. */
	struct ir_constant result;
	uint64_t actions_left;
	uint64_t steps_left;
	uint32_t recursion;
	uint32_t node_depth;
	/* The script's latest call, where the library's errors are reported. */
	struct position caller;

	char *error;
	struct position error_position;
	bool error_has_address;
	uint64_t error_address;
	bool is_aborting;

	/* Of the last `=~`, which has no groups if it did not match. */
	char *matched_text;
	regmatch_t groups[REGEX_GROUPS];
	size_t group_count;
};

void interpret_handler(struct runtime *runtime, const struct ir_handler *handler,
		       const struct ir_site *site);
void interpreter_free(struct interpreter *interpreter);

/* `result` must be empty. The caller frees it, however the node ended. */
enum flow interpret(struct interpreter *interpreter, const struct ir_node *node,
		    struct ir_constant *result);

/* An operand that is NULL gives 0. */
enum flow interpret_all(struct interpreter *interpreter, struct ir_node *const *nodes,
			uint32_t count, struct keys *values);

enum flow interpret_builtin(struct interpreter *interpreter, const struct ir_node *node,
			    const struct keys *arguments, struct ir_constant *result);

/* Returns FLOW_ERROR. */
enum flow interpreter_raise(struct interpreter *interpreter, const struct ir_node *node,
			    const char *message);

enum flow interpreter_spend_steps(struct interpreter *interpreter, const struct ir_node *node,
				  uint64_t steps);

/* As service_read, but a failure leaves an error's message in `message`. */
const void *interpreter_read(struct interpreter *interpreter, enum kernel_request request,
			     uint64_t address, uint32_t bytes, struct buffer *message);

/* A copy, with its tokens expanded. */
struct ir_constant interpreter_expand(const struct interpreter *interpreter,
				      struct ir_constant value);

/* Compares two numbers, or the text of two strings. */
int interpreter_compare(const struct interpreter *interpreter, struct ir_constant a,
			struct ir_constant b);

/* Numbers only. Returns false for a division by zero. */
bool apply_operator(enum ir_operator op, int64_t left, int64_t right, int64_t *result);

enum flow interpret_operator(struct interpreter *interpreter, const struct ir_node *node,
			     struct ir_constant left, struct ir_constant right,
			     struct ir_constant *result);

/* The rest is interpret_variables.c: whatever touches a variable. */
void interpreter_set(struct interpreter *interpreter, const struct ir_variable *scalar,
		     struct ir_constant value);

/* Gives a copy of a statistic's buckets in place of a string. */
enum flow interpret_buckets(struct interpreter *interpreter, const struct ir_node *node,
			    struct ir_constant *result);

typedef enum flow node_interpreter(struct interpreter *interpreter, const struct ir_node *node,
				   struct ir_constant *result);

node_interpreter interpret_variable;
node_interpreter interpret_assignment;
node_interpreter interpret_extraction;
node_interpreter interpret_contains;
node_interpreter interpret_delete;
node_interpreter interpret_foreach;
