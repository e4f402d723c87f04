/* Leaves an interpreter's own machine code out of the stacks that have its interpreted frames. A
 * capture stores both, and whatever produces events folds them. */
#pragma once

#include "capture/catalog.h"
#include "capture/event.h"

uint32_t catalog_fold_stack(struct catalog *catalog, uint32_t stack);

/* Call once, when the event has its stack. */
static inline void event_fold_stack(struct catalog *catalog, struct event *event)
{
	if (!catalog->has_interpreted_frames || catalog->shows_interpreters)
		return;
	event->unfolded_stack = event->stack;
	event->stack = catalog_fold_stack(catalog, event->stack);
}
