/* A view of a timeline, after the filters: what every report and export is made from. One thread
 * at a time, since reading unpacks the timeline's chunks. */
#pragma once

#include "analysis/critical_path.h"
#include "analysis/label_filter.h"
#include "analysis/views.h"

/* What stands at the root of a stack that did not reach its own. */
#define CUT_FRAME_NAME "[cut]"

struct id_list {
	uint32_t *items;
	size_t count;
	size_t capacity;
};

/* A zeroed filter takes everything in the cpu view. Texts are borrowed. */
struct filter {
	enum view view;
	struct id_list pids;
	struct id_list tids;
	VECTOR(const char *) thread_globs;
	uint64_t from;
	/* 0 for the end. */
	uint64_t to;
	/* As in name_patterns.h, or NULL: a stack must, or must not, have a match. */
	const char *focus;
	const char *ignore;
	struct label_terms where;
	/* What is wanted of the critical path. The critical view always has its steps. */
	enum path_detail path;
};

void filter_free(struct filter *filter);

/* Anyone may read the fields. */
struct selection {
	const struct timeline *timeline;
	enum view view;
	/* Clipped to the timeline. */
	uint64_t from;
	uint64_t to;
	/* Whether the filter leaves anything out. */
	bool is_narrowed;
	/* The options that do so; empty if there are none. */
	char *filter_text;
	/* No function matches its `ignore`. */
	bool ignores_nothing;
	/* A thread's running time may come as one cost, after its others. */
	bool lumps_running_time;
	struct critical_path path;

	/* By thread: whether the filters match it. */
	bool *matching_threads;
	/* By function; NULL without a `focus`. */
	bool *focused_functions;
	/* By stack; NULL if all pass. */
	bool *passing_stacks;
	/* By label set; NULL if all pass. */
	bool *passing_labels;
};

/* Fails if a filter matches nothing; the error lists what there is. Free it either way. */
int selection_init(struct selection *selection, const struct timeline *timeline,
		   const struct filter *filter, struct error *err);
void selection_free(struct selection *selection);

static inline const struct view_row *selection_view(const struct selection *selection)
{
	return &views[selection->view];
}

/* A copy that is not to be freed. */
static inline struct selection selection_in_view(const struct selection *selection, enum view view)
{
	struct selection copy = *selection;

	copy.view = view;
	return copy;
}

/* The same, in the view that covers all of the time that this one is about. It is for waits and for
 * sums by state, so running time need not have its stacks. */
static inline struct selection selection_of_elapsed_time(const struct selection *selection)
{
	struct selection copy = selection_in_view(
		selection, selection_view(selection)->follows_path ? VIEW_CRITICAL : VIEW_WALL);

	copy.lumps_running_time = !selection->passing_stacks;
	return copy;
}

/* And in one whose costs hold all of its samples. */
static inline struct selection selection_of_samples(const struct selection *selection)
{
	return selection_in_view(selection, selection_view(selection)->follows_path ? VIEW_CRITICAL
										    : VIEW_CPU);
}

/* Never one outside the target. In the critical view, those that the path visits. */
bool selection_has_thread(const struct selection *selection, uint32_t thread);

/* The first such thread after `thread`; 0 if there is none. */
uint32_t selection_next_thread(const struct selection *selection, uint32_t thread);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define selection_for_each_thread(number, selection) \
	for (uint32_t number = 0; ((number) = selection_next_thread(selection, number));)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool selection_has_stack(const struct selection *selection, uint32_t stack)
{
	return !selection->passing_stacks || selection->passing_stacks[stack];
}

/* An event's stack, or else one that the selection does not have, if it lacks those labels. */
static inline uint32_t selection_stack_with(const struct selection *selection, uint32_t stack,
					    uint32_t labels)
{
	return !selection->passing_labels || selection->passing_labels[labels]
		       ? stack
		       : selection->timeline->filtered_stack;
}

/* One weighted stack of a view: a sample, a wait, a value, or a zone's time between those inside
 * it. */
struct cost {
	uint32_t thread;
	/* At that time. */
	const char *thread_name;
	uint32_t stack;
	uint32_t labels;
	/* A sample's, or the start of the stretch, clipped to the selection. */
	uint64_t time;
	/* In the view's unit. */
	uint64_t weight;
	/* The weight as time, in the cpu view too. */
	uint64_t ns;
	/* Set for a thread that is off the CPU, or whose state is unknown. */
	const struct span *span;
	/* Set for a sample. */
	const struct sample *sample;
	/* Set for a valued event. */
	const struct value *value;
};

/* In view_comparable_unit(). */
static inline uint64_t cost_amount(const struct cost *cost)
{
	return cost->value ? cost->weight : cost->ns;
}

/* The cost, and what it points to, last only for the call. */
typedef void cost_visitor(void *context, const struct cost *cost);

/* Visits one thread's costs in order of time; nothing if the selection does not have it. */
void selection_visit_thread(const struct selection *selection, uint32_t thread,
			    cost_visitor *visitor, void *context);

/* The same for each thread in turn. */
void selection_visit(const struct selection *selection, cost_visitor *visitor, void *context);

/* Why the view has no weight, and what to try instead. */
const char *selection_why_empty(const struct selection *selection);

/* Ends the error with the options that choose this range, and returns its code, negated. */
int selection_suggest_range(uint64_t from, uint64_t to, struct error *err);
