#include "analysis/stalls.h"

#include "base/clock.h"

#define LEAST_STALL_NS (10 * NS_PER_MS)

enum {
	/* A stall is this many times as long as the median round. */
	UNUSUAL_RATIO = 10,
	/* A function is the cause if it is in this many percent of the samples. */
	CAUSE_PERCENT = 80,
	/* From this many on, a wait that mostly times out is periodic. */
	LEAST_TIMEOUTS = 3,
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

static uint64_t place_of(struct stalls *stalls, const struct span *span)
{
	return pair_key(span->wait, span->state == INTERVAL_WAITING
					    ? sites_add(stalls->sites, span->stack)
					    : 0);
}

static bool may_wait_for_work(const struct span *span)
{
	return span->state == INTERVAL_WAITING && !span->is_contention &&
	       (span->wait == WAIT_POLL || span->wait == WAIT_NETWORK || span->wait == WAIT_LOCK ||
		span->wait == WAIT_SLEEP);
}

/* From one wait for work to the next. What comes before the first is start-up. */
struct round {
	uint64_t start;
	uint64_t end;
};

static const struct chunk_codec round_codec = { .item_bytes = sizeof(struct round) };

static void add_round(struct thread_loop *loop, uint64_t end)
{
	uint64_t ns = end - loop->last_wait_end;

	if (ns < LEAST_STALL_NS / UNUSUAL_RATIO)
		loop->short_rounds++;
	else
		distribution_add(&loop->lengths, ns);
	if (ns >= LEAST_STALL_NS)
		*(struct round *)chunk_list_add(&loop->long_rounds, loop->lengths.store,
						&round_codec) =
			(struct round){ loop->last_wait_end, end };
}

static void free_loop(struct thread_loop *loop)
{
	distribution_free(&loop->lengths);
	chunk_list_free(&loop->long_rounds);
	hash_map_free(&loop->idle_places);
}

static bool is_idler(const struct thread_loop *loop, const struct thread_loop *than)
{
	return loop->count >= STALLS_LEAST_ROUNDS && loop->ns > than->ns;
}

static bool mostly_times_out(uint64_t timeouts, uint64_t waits)
{
	return timeouts >= LEAST_TIMEOUTS && 2 * timeouts >= waits;
}

/* Not the commonest place: a request may wait for a database several times. */
struct thread_loop stalls_find_loop(struct stalls *stalls, const struct stall_search *search)
{
	VECTOR(struct thread_loop) loops = { 0 };
	struct hash_map numbers = { 0 };
	struct hash_map idle_places = { 0 };
	struct thread_loop best = { 0 };

	thread_for_each_span(span, search->thread, search->from, search->to) {
		uint64_t place = may_wait_for_work(span) ? place_of(stalls, span) : 0;
		struct thread_loop *loop;
		size_t number;

		if (!place)
			continue;
		number = hash_map_number(&numbers, place);
		vector_extend_to(&loops, number);
		loop = &loops.items[number - 1];
		loop->place = place;
		loop->lengths.store = search->store;
		if (loop->count++)
			add_round(loop, span->start);
		loop->ns += span_overlap(span, search->from, search->to);
		loop->timeouts += span->wake_source == WAKE_TIMER && span->wait != WAIT_SLEEP;
		if (span->is_pooled)
			hash_map_set(&idle_places, place, true);
		loop->last_wait_start = span->start;
		loop->last_wait_end = span->end;
	}
	vector_for_each(loop, &loops) {
		bool is_best = is_idler(loop, &best);

		hash_map_add(&stalls->waits_by_place, loop->place, loop->count);
		if (loop->timeouts)
			hash_map_add(&stalls->timeouts_by_place, loop->place, loop->timeouts);
		if (mostly_times_out(loop->timeouts, loop->count))
			hash_map_set(&idle_places, loop->place, true);
		free_loop(is_best ? &best : loop);
		best = is_best ? *loop : best;
	}
	vector_free(&loops);
	hash_map_free(&numbers);
	best.idle_places = idle_places;
	return best;
}

/* Counts in `holders` the samples that each function is in. */
static void count_holders(struct sites *sites, const struct timeline_thread *thread, size_t first,
			  size_t count, struct hash_map *holders)
{
	struct hash_map last_counted = { 0 };

	for (size_t index = 0; index < count; index++) {
		uint32_t stack = thread_sample(thread, first + index).stack;
		const struct catalog *catalog = sites_expand(sites, &stack);

		for (; !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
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
static uint32_t shared_site(struct sites *sites, const struct timeline_thread *thread,
			    uint64_t start, uint64_t end)
{
	size_t first = thread_samples_before(thread, start + 1);
	size_t count = thread_samples_before(thread, end + 1) - first;
	struct hash_map holders = { 0 };
	struct hash_map votes = { 0 };

	count_holders(sites, thread, first, count, &holders);
	for (size_t index = 0; index < count; index++) {
		uint32_t sampled = thread_sample(thread, first + index).stack;
		uint32_t stack = sampled;
		const struct catalog *catalog = sites_expand(sites, &stack);

		while (!stack_is_empty(stack) &&
		       hash_map_get(&holders, stack_leaf(catalog, stack)->function) * 100 <
			       count * CAUSE_PERCENT)
			stack = stack_caller(catalog, stack);
		hash_map_add(&votes,
			     sampled & SITE_AS_STACK ? sites_add(sites, sampled)
						     : sites_add_expanded(sites, stack),
			     1);
	}
	hash_map_free(&holders);
	return (uint32_t)take_greatest(&votes);
}

static bool is_idle(struct stalls *stalls, const struct thread_loop *loop, const struct span *span)
{
	uint64_t place = may_wait_for_work(span) ? place_of(stalls, span) : 0;

	return place && (hash_map_get(&loop->idle_places, place) ||
			 mostly_times_out(hash_map_get(&stalls->timeouts_by_place, place),
					  hash_map_get(&stalls->waits_by_place, place)));
}

static void describe_wait(struct stalls *stalls, const struct timeline_thread *thread,
			  struct stall_row *stall, uint64_t place)
{
	struct span longest = { 0 };

	thread_for_each_span(span, thread, stall->start, stall->end) {
		/* A wait that timed out and began again has its holder in the last part. */
		if (span->state != INTERVAL_RUNNING && place_of(stalls, span) == place &&
		    (!span->holder == !longest.holder
			     ? span->end - span->start > longest.end - longest.start
			     : span->holder))
			longest = *span;
	}
	stall->wait = place >> 32;
	stall->site = (uint32_t)place;
	stall->resource = sites_add_resource(stalls->sites, longest.resource);
	if (longest.holder)
		stall->holder = stalls->find_thread(stalls->context, longest.holder, longest.end);
}

/* A busy machine is to blame only if the stall would have been none without it. Returns false if
 * events were lost, or the thread was mostly waiting for work elsewhere. */
static bool find_cause(struct stalls *stalls, const struct timeline_thread *thread,
		       const struct thread_loop *loop, struct stall_row *stall, uint64_t least_ns)
{
	uint64_t ns[INTERVAL_KIND_COUNT] = { 0 };
	struct hash_map places = { 0 };
	enum interval_kind state;
	uint64_t idle_ns = 0;

	thread_for_each_span(span, thread, stall->start, stall->end)
		*(is_idle(stalls, loop, span) ? &idle_ns : &ns[span->state]) +=
			span_overlap(span, stall->start, stall->end);
	if (ns[INTERVAL_UNKNOWN] || 2 * idle_ns > stall->end - stall->start)
		return false;
	state = ns[INTERVAL_RUNNING] > ns[INTERVAL_WAITING] ? INTERVAL_RUNNING : INTERVAL_WAITING;
	if (ns[state] < least_ns && ns[INTERVAL_RUNNABLE] > ns[state])
		state = INTERVAL_RUNNABLE;
	stall->is_running = state == INTERVAL_RUNNING;
	if (stall->is_running) {
		stall->site = shared_site(stalls->sites, thread, stall->start, stall->end);
		return true;
	}
	thread_for_each_span(span, thread, stall->start, stall->end) {
		if (span->state == state && span->end > span->start && !is_idle(stalls, loop, span))
			hash_map_add(&places, place_of(stalls, span), span->end - span->start);
	}
	describe_wait(stalls, thread, stall, take_greatest(&places));
	return true;
}

static void add_stall(struct stalls *stalls, const struct stall_search *search,
		      const struct thread_loop *loop, uint64_t start, uint64_t end,
		      uint64_t least_ns)
{
	struct stall_row stall = { search->thread->name, search->pid, search->thread->tid,
				   .start = start, .end = end };
	struct stall_row *row;
	uint64_t cause;
	uint64_t key;
	size_t number;

	if (end - start < least_ns || !find_cause(stalls, search->thread, loop, &stall, least_ns))
		return;
	cause = pair_key(stall.is_running ? WAIT_KIND_COUNT : stall.wait, stall.site);
	key = hash_bytes(&cause, sizeof(cause), (uintptr_t)stall.thread_name);
	number = hash_map_number(&stalls->by_cause, key);
	vector_extend_to(&stalls->rows, number);
	row = &stalls->rows.items[number - 1];
	stall.count = ++row->count;
	row->total_ns += end - start;
	stall.total_ns = row->total_ns;
	if (end - start > row->end - row->start)
		*row = stall;
}

/* By nearest rank; 0 if it is a short one. */
static uint64_t median_round_ns(const struct thread_loop *loop)
{
	uint64_t rank = (loop->short_rounds + loop->lengths.values.count - 1) / 2;

	if (rank < loop->short_rounds)
		return 0;
	return distribution_value_of_rank(&loop->lengths, rank - loop->short_rounds);
}

/* What ends in an exit is clean-up. */
void stalls_add_loop(struct stalls *stalls, const struct stall_search *search,
		     struct thread_loop *loop)
{
	const struct timeline_thread *thread = search->thread;
	uint64_t end = MIN(thread->end, search->to);
	uint64_t least_ns = 0;

	if (loop->place && loop->last_wait_end < end &&
	    (!thread->exited || end < thread->exit_time))
		add_round(loop, end);
	if (loop->long_rounds.count)
		least_ns = MAX(UNUSUAL_RATIO * median_round_ns(loop), LEAST_STALL_NS);
	chunk_list_for_each(struct round, round, &loop->long_rounds)
		add_stall(stalls, search, loop, round->start, round->end, least_ns);
	free_loop(loop);
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
	const struct stall_row *left = left_pointer;
	const struct stall_row *right = right_pointer;

	if (left->end - left->start != right->end - right->start)
		return COMPARE(right->end - right->start, left->end - left->start);
	return COMPARE(left->tid, right->tid);
}

void stalls_sort(struct stalls *stalls)
{
	vector_sort(&stalls->rows, compare_rows);
}

struct thread_finder {
	struct sites *sites;
	const struct timeline *timeline;
};

static struct wait_thread find_in_timeline(void *context, uint32_t holder, uint64_t time)
{
	const struct thread_finder *finder = context;

	return wait_thread_at(finder->sites, finder->timeline, holder, time);
}

struct found_loop {
	struct stall_search search;
	struct thread_loop loop;
};

void stalls_find(struct stalls *stalls, const struct selection *selection)
{
	const struct timeline *timeline = selection->timeline;
	struct thread_finder finder = { stalls->sites, timeline };
	VECTOR(struct found_loop) loops = { 0 };

	stalls->find_thread = find_in_timeline;
	stalls->context = &finder;
	selection_for_each_thread(number, selection) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		struct found_loop found = {
			.search = { thread, timeline->processes.items[thread->process].pid,
				    selection->from, selection->to, timeline->store }
		};

		found.loop = stalls_find_loop(stalls, &found.search);
		if (found.loop.place)
			vector_push(&loops, found);
		else
			free_loop(&found.loop);
	}
	vector_for_each(found, &loops)
		stalls_add_loop(stalls, &found->search, &found->loop);
	vector_free(&loops);
	stalls->context = NULL;
	stalls_sort(stalls);
}

void stalls_free(struct stalls *stalls)
{
	vector_free(&stalls->rows);
	hash_map_free(&stalls->by_cause);
	hash_map_free(&stalls->waits_by_place);
	hash_map_free(&stalls->timeouts_by_place);
}
