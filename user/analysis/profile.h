/* A view of a capture as weighted stacks. Needs a catalog that is never cleared, as the reader's.
 */
#pragma once

#include "analysis/selection.h"
#include "analysis/tally.h"
#include "analysis/thread_states.h"
#include "capture/catalog.h"

/* The key of each row. Names are numbers in `thread_names`. */
struct profile_key {
	uint32_t thread_name;
	uint32_t stack;
	/* These are 0 unless wakers were asked for and the wait has one. */
	uint32_t waker_name;
	uint32_t waker_stack;
};

struct profile {
	struct sink sink;
	const struct catalog *catalog;
	enum view view;
	bool with_wakers;

	struct tally weights;
	/* An interrupt is "[interrupt]" here, and a timer "[timer]". */
	struct interner thread_names;
	uint64_t total_weight;
	uint64_t lost_events;
	/* Some recording had none of the events that the view needs. */
	bool lacks_scheduler_events;

	struct thread_states states;
	uint64_t period_ns;
};

void profile_init(struct profile *profile, const struct catalog *catalog, enum view view,
		  bool with_wakers);
void profile_free(struct profile *profile);

struct function_weight {
	uint32_t function;
	/* As the leaf, and anywhere in the stack; recursion counts once. */
	uint64_t self;
	uint64_t total;
};

/* Every function with weight, by falling self weight. The caller frees the array. */
struct function_weight *profile_functions(const struct profile *profile, size_t *count);
