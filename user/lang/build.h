/* Making IR nodes. Their types are filled in later, by inference. */
#pragma once

#include "lang/ast.h"

/* Stands for a $variable or a member that does not exist, with the error message as its string. It
 * is an error only if it survives @defined and the removal of dead code. */
#define IR_UNRESOLVED ((enum ir_kind)(IR_TRY + 1))

/* In a format: a value of `print`, whose conversion depends on its type. */
enum {
	CONVERSION_BY_TYPE = '?',
};

struct nodes {
	struct ir_node **items;
	size_t count;
	size_t capacity;
};

/* NOLINTBEGIN(bugprone-sizeof-expression): it counts pointers. */
#define NODES(...)                                                              \
	((struct nodes){ .items = (struct ir_node *[]){ __VA_ARGS__ },          \
			 .count = sizeof((struct ir_node *[]){ __VA_ARGS__ }) / \
				  sizeof(struct ir_node *) })
/* NOLINTEND(bugprone-sizeof-expression) */
#define NO_NODES ((struct nodes){ 0 })

/* Copies the list of operands. */
struct ir_node *build(struct compiler *compiler, enum ir_kind kind, struct position position,
		      struct nodes operands);

struct ir_node *build_constant(struct compiler *compiler, struct position position,
			       struct ir_constant constant);
struct ir_node *build_number(struct compiler *compiler, struct position position, int64_t number);
struct ir_node *build_string(struct compiler *compiler, struct position position, const char *text);

/* IR_VARIABLE, IR_CONTAINS or IR_DELETE. */
struct ir_node *build_access(struct compiler *compiler, enum ir_kind kind, struct position position,
			     struct variable *variable, struct nodes keys);

struct ir_node *build_assignment(struct compiler *compiler, struct position position,
				 enum ir_operator op, struct ir_node *target,
				 struct ir_node *value);

/* Folds constants, so that a branch on them can be left out. */
struct ir_node *build_binary(struct compiler *compiler, struct position position,
			     enum ir_operator op, struct ir_node *left, struct ir_node *right);

const struct ir_node *find_unresolved(const struct ir_node *node);

/* A copy of an expression. With a `call`, whose function the expression is from, each parameter
 * becomes a copy of its argument; with a `position`, every other node gets that position. */
struct ir_node *build_copy(struct compiler *compiler, const struct ir_node *node,
			   const struct ir_node *call, const struct position *position);

/* Whether that operand is a statement, given whether its parent is one. */
bool is_statement_slot(const struct ir_node *parent, uint32_t index, bool is_statement);
