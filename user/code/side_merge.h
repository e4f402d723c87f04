/* Puts the frames of a side stack among the native ones. Each entry frame belongs just above one
 * native call of the interpreter, so the two are paired in order. */
#pragma once

#include "code/interpreters.h"
#include "code/side_functions.h"

struct merged_stack {
	uint32_t stack;
	/* The frame of the outermost coroutine, or 0. */
	uint32_t task_frame;
};

/* Set `catalog` in a zeroed one. */
struct side_merger {
	struct catalog *catalog;
	struct side_functions functions;

	/* The frames of the two stacks, leaf first. */
	VECTOR(uint32_t) native;
	VECTOR(uint32_t) merged;
};

/* `stack` has the native and the kernel's frames. With no `side`, one [unknown] frame stands for
 * what the interpreter was running, if it was. */
struct merged_stack side_merge(struct side_merger *merger, const struct interpreter *interpreter,
			       uint32_t stack, const struct side_stack_record *side);

void side_merger_free(struct side_merger *merger);
