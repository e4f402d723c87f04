/* Finishes in user space a walk that the kernel deferred, from a copy of the stack. */
#pragma once

#include "base/bytes.h"
#include "unwind/address_space.h"

struct stack_piece {
	uint64_t address;
	size_t offset;
	size_t length;
};

/* Pieces of a thread's stack. A zeroed copy is empty. It must never reach a file. */
struct stack_copy {
	struct unwind_cursor cursor;
	/* Sorted by address. */
	VECTOR(struct stack_piece) pieces;
	struct buffer bytes;
};

void stack_copy_start(struct stack_copy *copy, const struct unwind_cursor *cursor);

void stack_copy_add(struct stack_copy *copy, uint64_t address, const void *bytes, size_t length);
void stack_copy_free(struct stack_copy *copy);

struct user_stack {
	/* Leaf first. */
	uint64_t frames[UNWIND_MAX_FRAMES];
	size_t count;
	enum unwind_status status;
};

struct code_source {
	/* The mapping that holds the address, with its image loaded; NULL if there is none. */
	const struct mapping *(*find)(void *context, uint64_t address);
	void *context;
	const struct rule_set *rules;
};

/* Appends the frames from the copy's cursor on, and sets the status. */
void finish_walk(const struct stack_copy *copy, const struct code_source *code,
		 struct user_stack *stack);
