/* A function together with the cold parts that the compiler has moved away. */
#pragma once

#include "script/uprobes/file_code.h"

enum {
	MAX_BODY_PARTS = 64,
};

struct body {
	/* The first has the entry. */
	const struct function_code *parts[MAX_BODY_PARTS];
	size_t count;
	bool has_more_parts;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define body_for_each_branch(branch, body)                                             \
	for (size_t branch##_part = 0; branch##_part < (body)->count; branch##_part++) \
		vector_for_each(branch, &(body)->parts[branch##_part]->branches)
/* NOLINTEND(bugprone-macro-parentheses) */

struct body body_of(struct file_code *code, const struct function_code *function);

/* NULL if no part holds the address. */
const struct function_code *body_part_at(const struct body *body, uint64_t address);

/* Whether the branch is a jump that may leave the body. */
bool body_is_left_by(const struct file_code *code, const struct body *body,
		     const struct instruction *branch);

/* Whether the symbol is that of a part, and not of a function. */
bool names_cold_part(const char *name);
