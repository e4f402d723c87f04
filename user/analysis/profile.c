#include "analysis/profile.h"

static void add_weight(struct profile *profile, const struct profile_key *key, uint64_t weight)
{
	tally_add(&profile->weights, key, sizeof(*key), weight);
	profile->total_weight += weight;
}

static uint64_t label_by_stack(struct thread_states *states, const struct event *event)
{
	(void)states;
	return event->stack;
}

static const char *waker_name(const struct waker *waker)
{
	if (waker->source == WAKE_TIMER)
		return "[timer]";
	return waker->source == WAKE_INTERRUPT ? "[interrupt]" : waker->name;
}

static void add_interval(struct thread_states *states, const struct interval *interval)
{
	struct profile *profile = CONTAINER_OF(states, struct profile, states);
	struct profile_key key = { .stack = interval->label };

	if (interval->kind != INTERVAL_WAITING && interval->kind != INTERVAL_RUNNABLE)
		return;
	key.thread_name = interner_add_text(&profile->thread_names, interval->thread_name);
	if (profile->with_wakers && interval->waker.known) {
		key.waker_name =
			interner_add_text(&profile->thread_names, waker_name(&interval->waker));
		key.waker_stack = interval->waker.label;
	}
	add_weight(profile, &key, interval->end - interval->start);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct profile *profile = CONTAINER_OF(sink, struct profile, sink);

	if (event->type == EVENT_START) {
		profile->period_ns = event->recording->period_ns;
		profile->lacks_scheduler_events |=
			profile->view != VIEW_CPU && !event->recording->has_scheduler_events;
	}
	if (event->type == EVENT_LOSS)
		profile->lost_events += event->loss.count;
	if (profile->view != VIEW_CPU)
		thread_states_add(&profile->states, event);
	if (event->type == EVENT_SAMPLE && profile->view != VIEW_WAIT) {
		struct profile_key key = {
			.thread_name =
				interner_add_text(&profile->thread_names, event->thread->name),
			.stack = event->stack,
		};

		add_weight(profile, &key, profile->view == VIEW_CPU ? 1 : profile->period_ns);
	}
}

void profile_init(struct profile *profile, const struct catalog *catalog, enum view view,
		  bool with_wakers)
{
	*profile = (struct profile){
		.sink.add = add_event,
		.catalog = catalog,
		.view = view,
		.with_wakers = with_wakers,
		.states = { .label = label_by_stack, .interval_ended = add_interval },
	};
}

void profile_free(struct profile *profile)
{
	tally_free(&profile->weights);
	interner_free(&profile->thread_names);
}

static int compare_weights(const void *left_pointer, const void *right_pointer)
{
	const struct function_weight *left = left_pointer;
	const struct function_weight *right = right_pointer;

	if (left->self != right->self)
		return COMPARE(right->self, left->self);
	if (left->total != right->total)
		return COMPARE(right->total, left->total);
	return COMPARE(left->function, right->function);
}

struct function_weight *profile_functions(const struct profile *profile, size_t *count)
{
	const struct catalog *catalog = profile->catalog;
	struct function_weight *weights = must_calloc(catalog->functions.count, sizeof(*weights));
	AUTO_FREE uint32_t *last_counted_in =
		must_calloc(catalog->functions.count, sizeof(*last_counted_in));

	vector_for_each(row, &profile->weights.rows) {
		uint32_t stack = ((const struct profile_key *)row->key)->stack;

		if (!stack_is_empty(stack))
			weights[stack_leaf(catalog, stack)->function].self += row->amount;
		for (; !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
			uint32_t function = stack_leaf(catalog, stack)->function;

			if (last_counted_in[function] != row->first_seen)
				weights[function].total += row->amount;
			last_counted_in[function] = row->first_seen;
		}
	}
	*count = 0;
	for (uint32_t function = 0; function < catalog->functions.count; function++) {
		weights[function].function = function;
		if (weights[function].total)
			weights[(*count)++] = weights[function];
	}
	qsort(weights, *count, sizeof(*weights), compare_weights);
	return weights;
}
