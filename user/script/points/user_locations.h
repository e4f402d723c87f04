/* Turns the DWARF reader's expressions into what a handler can compute at its breakpoint. */
#pragma once

#include "script/dwarf/protocol.h"
#include "script/points/probed_file.h"

static inline bool is_load_size(uint64_t bytes)
{
	return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

/* Sets the variable's pieces, or its problem. A malformed answer fails. */
void take_location(struct points *points, const struct point *point, struct slice *answer,
		   struct context_variable *variable);
