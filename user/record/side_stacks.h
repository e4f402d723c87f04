/* Gives events the frames of their interpreter, and what else its walker found. */
#pragma once

#include "code/side_merge.h"
#include "code/tasks.h"

enum {
	RECENT_SIDE_STACKS = 4096,
};

struct recent_merge {
	uint64_t hash;
	uint32_t stack;
	uint32_t labels;
};

/* Set `merger.catalog` in a zeroed one. */
struct side_stacks {
	struct side_merger merger;

	/* From a producer to what it has sent for its next record. */
	struct hash_map producers;
	/* From a hash of an address space and a side stack's `state` to its tid. */
	struct hash_map threads_by_state;
	struct recent_merge recent[RECENT_SIDE_STACKS];
};

/* Takes any record that has no event of its own. Returns whether it is of no use to others. */
bool side_stacks_take(struct side_stacks *stacks, const struct record_header *record, size_t size);

/* Call once the event has the record's native stack, which is `thread`'s. That may be NULL. */
void side_stacks_apply(struct side_stacks *stacks, const struct stack_record *record,
		       const struct traced_thread *thread, struct event *event);

/* Call when the catalog is cleared. */
void side_stacks_forget(struct side_stacks *stacks);
void side_stacks_free(struct side_stacks *stacks);
