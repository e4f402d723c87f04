/* A global as the kernel holds it: reading it for the interpreter, and writing to it. */
#pragma once

#include "script/runtime/service.h"
#include "script/runtime/table.h"

struct kernel_copy {
	const struct global_plan *plan;
	struct shared *shared;
	/* An array's map for each side; -1 for none. */
	int map_fds[2];
	struct service editors[2];
	/* Times that a timer's change raced with an event's, and the two could not be separated. */
	uint64_t collisions;
};

/* A row is an element's key, its stamp and its value. A scalar has one, with an empty key. */
static inline size_t row_value_offset(const struct global_plan *plan)
{
	return plan->key_bytes + STAMP_BYTES;
}

static inline size_t row_bytes(const struct global_plan *plan)
{
	return row_value_offset(plan) + plan->value_bytes;
}

/* What else may happen to a global while the interpreter changes it. */
enum race {
	/* No events run. */
	RACE_NONE,
	/* Events run, but the handler never reads the global, so its change can be ordered last. */
	RACE_WRITE_ONLY,
	/* The handler acts on what it read, so later changes by events are ordered after it. */
	RACE_AFTER_READING,
};

/* Close it even if this fails. */
int kernel_copy_open(struct kernel_copy *copy, const struct global_plan *plan,
		     struct shared *shared, struct error *err);
void kernel_copy_close(struct kernel_copy *copy);

/* Fills `rows`, oldest first: from the side that events use, or by emptying the other. */
void kernel_copy_read(struct kernel_copy *copy, bool takes_idle_side, struct buffer *rows);

/* Writes the element's value. `change`, if not NULL, is the number added or the statistic merged
 * to get that. Returns 0 or a negative errno. */
int kernel_copy_write(struct kernel_copy *copy, struct element *element, const void *change,
		      enum race race);

void kernel_copy_remove(struct kernel_copy *copy, const struct element *element, enum race race);
