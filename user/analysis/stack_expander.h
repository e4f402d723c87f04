/* Copies a recorder's stacks to a catalog whose frames have lines and inlined calls, as a reader's
 * have. Frames whose debug information is still being read stay as they are. */
#pragma once

#include "capture/catalog.h"

/* A zeroed one is empty. */
struct stack_expander {
	/* NULL until a stack is expanded. */
	struct catalog *expanded;
	/* From the recorder's numbers; 0 until it is copied. */
	VECTOR(uint32_t) stacks;
	VECTOR(uint32_t) frames;
};

/* Returns the stack's number in `expanded`. */
uint32_t stack_expand(struct stack_expander *expander, const struct catalog *catalog,
		      uint32_t stack);

/* Leaves it empty. */
void stack_expander_free(struct stack_expander *expander);
