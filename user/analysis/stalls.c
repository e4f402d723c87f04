#include "analysis/stalls.h"

#include "analysis/distribution.h"
#include "base/clock.h"

#define LEAST_STALL_NS (10 * NS_PER_MS)

enum {
	LEAST_ROUNDS = 10,
	/* A stall is this many times as long as the median round. */
	UNUSUAL_RATIO = 10,
	/* A function is the cause if it is in this many percent of the samples. */
	CAUSE_PERCENT = 80,
};

struct finder {
	struct stalls *stalls;
	const struct selection *selection;
	/* A row's place plus 1, by its thread's name and its cause. */
	struct hash_map places;

	uint32_t number;
	const struct timeline_thread *thread;
	/* The thread's wait for work. */
	uint64_t idle_place;
};

/* The key with the greatest value, or 0. Empties the map. */
static uint64_t take_greatest(struct hash_map *amounts)
{
	struct hash_entry best = { 0 };

	hash_map_for_each(entry, amounts) {
		if (entry->value > best.value ||
		    (entry->value == best.value && entry->key < best.key))
			best = *entry;
	}
	hash_map_free(amounts);
	return best.key;
}

/* The kind of wait in the high half, the site in the low. */
static uint64_t place_of(struct finder *finder, const struct span *span)
{
	return pair_key(span->wait, span->state == INTERVAL_WAITING
					    ? sites_add(&finder->stalls->sites, span->stack)
					    : 0);
}

static bool may_wait_for_work(const struct span *span)
{
	return span->state == INTERVAL_WAITING && !span->is_contention &&
	       (span->wait == WAIT_POLL || span->wait == WAIT_NETWORK || span->wait == WAIT_LOCK ||
		span->wait == WAIT_SLEEP);
}

/* A thread's waits at one place. */
struct place_use {
	uint64_t place;
	uint64_t count;
	uint64_t ns;
	uint64_t last_end;
	uint64_t longest_absence_ns;
};

static bool is_idler(const struct place_use *use, const struct place_use *than)
{
	return use->count >= LEAST_ROUNDS &&
	       (use->ns > than->ns || (use->ns == than->ns && use->place < than->place));
}

/* Not the commonest place: a request may wait for a database several times. Returns 0 if there is
 * none, or if the thread never stayed away from it for long. */
static uint64_t find_idle_place(struct finder *finder)
{
	const struct selection *selection = finder->selection;
	VECTOR(struct place_use) uses = { 0 };
	struct hash_map numbers = { 0 };
	struct place_use best = { 0 };

	thread_for_each_span(span, finder->thread, selection->from, selection->to) {
		uint64_t place = may_wait_for_work(span) ? place_of(finder, span) : 0;
		struct place_use *use;
		size_t number;

		if (!place)
			continue;
		number = hash_map_number(&numbers, place);
		if (number > uses.count)
			vector_push(&uses, (struct place_use){ place, .last_end = span->start });
		use = &uses.items[number - 1];
		use->count++;
		use->ns += span_overlap(span, selection->from, selection->to);
		use->longest_absence_ns = MAX(use->longest_absence_ns, span->start - use->last_end);
		use->last_end = span->end;
	}
	vector_for_each(use, &uses)
		best = is_idler(use, &best) ? *use : best;
	vector_free(&uses);
	hash_map_free(&numbers);
	if (best.longest_absence_ns < LEAST_STALL_NS &&
	    best.last_end + LEAST_STALL_NS > MIN(finder->thread->end, selection->to))
		return 0;
	return best.place;
}

/* Counts in `holders` the samples that each function is in. */
static void count_holders(const struct catalog *catalog, const struct timeline_thread *thread,
			  size_t first, size_t count, struct hash_map *holders)
{
	struct hash_map last_counted = { 0 };

	for (size_t index = 0; index < count; index++) {
		for (uint32_t stack = thread_sample(thread, first + index).stack;
		     !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
			uint32_t function = stack_leaf(catalog, stack)->function;

			if (hash_map_get(&last_counted, function) != index + 1)
				hash_map_add(holders, function, 1);
			hash_map_set(&last_counted, function, index + 1);
		}
	}
	hash_map_free(&last_counted);
}

/* The innermost function that nearly all the samples share. The hottest leaf would name a helper.
 */
static uint32_t shared_site(struct finder *finder, uint64_t start, uint64_t end)
{
	const struct catalog *catalog = finder->selection->timeline->catalog;
	size_t first = thread_samples_before(finder->thread, start + 1);
	size_t count = thread_samples_before(finder->thread, end + 1) - first;
	struct hash_map holders = { 0 };
	struct hash_map sites = { 0 };

	count_holders(catalog, finder->thread, first, count, &holders);
	for (size_t index = 0; index < count; index++) {
		uint32_t stack = thread_sample(finder->thread, first + index).stack;

		while (!stack_is_empty(stack) &&
		       hash_map_get(&holders, stack_leaf(catalog, stack)->function) * 100 <
			       count * CAUSE_PERCENT)
			stack = stack_caller(catalog, stack);
		hash_map_add(&sites, sites_add(&finder->stalls->sites, stack), 1);
	}
	hash_map_free(&holders);
	return (uint32_t)take_greatest(&sites);
}

/* A busy machine is to blame only if the stall would have been none without it. Returns false if
 * events were lost. */
static bool find_cause(struct finder *finder, struct stall_row *stall, uint64_t least_ns)
{
	uint64_t ns[INTERVAL_KIND_COUNT] = { 0 };
	struct hash_map places = { 0 };
	enum interval_kind state;
	uint64_t place;

	thread_for_each_span(span, finder->thread, stall->start, stall->end)
		ns[span->state] += span_overlap(span, stall->start, stall->end);
	if (ns[INTERVAL_UNKNOWN])
		return false;
	state = ns[INTERVAL_RUNNING] > ns[INTERVAL_WAITING] ? INTERVAL_RUNNING : INTERVAL_WAITING;
	if (ns[state] < least_ns && ns[INTERVAL_RUNNABLE] > ns[state])
		state = INTERVAL_RUNNABLE;
	stall->is_running = state == INTERVAL_RUNNING;
	if (stall->is_running) {
		stall->site = shared_site(finder, stall->start, stall->end);
		return true;
	}
	thread_for_each_span(span, finder->thread, stall->start, stall->end) {
		if (span->state == state && span->end > span->start)
			hash_map_add(&places, place_of(finder, span), span->end - span->start);
	}
	place = take_greatest(&places);
	stall->wait = place >> 32;
	stall->site = (uint32_t)place;
	return true;
}

static void add_stall(struct finder *finder, uint64_t start, uint64_t end, uint64_t least_ns)
{
	struct stall_row stall = { .thread = finder->number, .start = start, .end = end };
	struct stall_row *row;
	uint64_t cause;
	uint64_t key;
	size_t number;

	if (end - start < least_ns || !find_cause(finder, &stall, least_ns))
		return;
	cause = pair_key(stall.is_running ? WAIT_KIND_COUNT : stall.wait, stall.site);
	key = hash_bytes(&cause, sizeof(cause), (uintptr_t)finder->thread->name);
	number = hash_map_number(&finder->places, key);
	vector_extend_to(&finder->stalls->rows, number);
	row = &finder->stalls->rows.items[number - 1];
	stall.count = ++row->count;
	row->total_ns += end - start;
	stall.total_ns = row->total_ns;
	if (end - start > row->end - row->start)
		*row = stall;
}

struct round {
	uint64_t start;
	uint64_t end;
};

static const struct chunk_codec round_codec = { .item_bytes = sizeof(struct round) };

struct rounds {
	struct distribution lengths;
	/* Those that could be stalls. */
	struct chunk_list long_ones;
};

static void add_round(struct rounds *rounds, struct round round)
{
	distribution_add(&rounds->lengths, round.end - round.start);
	if (round.end - round.start >= LEAST_STALL_NS)
		*(struct round *)chunk_list_add(&rounds->long_ones, rounds->lengths.store,
						&round_codec) = round;
}

/* A round lasts from one wait for work to the next. What comes before the first is start-up, and
 * what ends in an exit is clean-up. */
static void find_in_thread(struct finder *finder)
{
	const struct selection *selection = finder->selection;
	uint64_t end = MIN(finder->thread->end, selection->to);
	struct rounds rounds = { .lengths.store = selection->timeline->store };
	uint64_t start = UINT64_MAX;
	uint64_t least_ns = 0;

	thread_for_each_span(span, finder->thread, selection->from, selection->to) {
		if (!may_wait_for_work(span) || place_of(finder, span) != finder->idle_place)
			continue;
		if (start != UINT64_MAX)
			add_round(&rounds, (struct round){ start, span->start });
		start = span->end;
	}
	if (start < end && (!finder->thread->exited || end < finder->thread->exit_time))
		add_round(&rounds, (struct round){ start, end });
	if (rounds.long_ones.count)
		least_ns = UNUSUAL_RATIO * distribution_percentiles(&rounds.lengths).p50;
	chunk_list_for_each(struct round, round, &rounds.long_ones)
		add_stall(finder, round->start, round->end, MAX(least_ns, LEAST_STALL_NS));
	distribution_free(&rounds.lengths);
	chunk_list_free(&rounds.long_ones);
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
	const struct stall_row *left = left_pointer;
	const struct stall_row *right = right_pointer;

	if (left->end - left->start != right->end - right->start)
		return COMPARE(right->end - right->start, left->end - left->start);
	return COMPARE(left->thread, right->thread);
}

void stalls_find(struct stalls *stalls, const struct selection *selection)
{
	const struct timeline *timeline = selection->timeline;
	struct finder finder = { .stalls = stalls, .selection = selection };

	*stalls = (struct stalls){ .sites.catalog = timeline->catalog };
	selection_for_each_thread(number, selection) {
		finder.number = number;
		finder.thread = &timeline->threads.items[number];
		finder.idle_place = find_idle_place(&finder);
		if (finder.idle_place)
			find_in_thread(&finder);
	}
	vector_sort(&stalls->rows, compare_rows);
	hash_map_free(&finder.places);
}

void stalls_free(struct stalls *stalls)
{
	vector_free(&stalls->rows);
	sites_free(&stalls->sites);
}
