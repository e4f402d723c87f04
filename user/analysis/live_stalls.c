#include "analysis/live_stalls.h"

enum {
	/* Spans and samples, of about 10 bytes each. */
	BATCH_ITEMS = 200000,
	/* What a thread may carry into the next batch, however many threads there are. */
	LEAST_CARRIED_ITEMS = 64,
	MOST_CARRIED_ITEMS = 4096,
};

struct history {
	struct timeline_thread thread;
	uint32_t pid;
	bool has_ended;
};

struct timeline_thread *live_stalls_thread(struct live_stalls *live, uint32_t id, uint32_t pid)
{
	struct history *history = hash_map_get_pointer(&live->histories, id);

	if (!live->store)
		live->store = chunk_store_new(SIZE_MAX);
	if (!history) {
		history = must_calloc(1, sizeof(*history));
		hash_map_set_pointer(&live->histories, id, history);
	}
	history->pid = pid;
	history->has_ended = false;
	return &history->thread;
}

static void clear(struct timeline_thread *thread)
{
	chunk_list_free(&thread->spans);
	chunk_list_free(&thread->samples);
}

static void drop(struct live_stalls *live, uint32_t id)
{
	AUTO_FREE struct history *history = hash_map_get_pointer(&live->histories, id);

	clear(&history->thread);
	hash_map_remove(&live->histories, id);
}

static size_t items_since(const struct timeline_thread *thread, uint64_t time)
{
	return thread->spans.count - thread_span_after(thread, time) + thread->samples.count -
	       thread_samples_before(thread, time);
}

/* Returns the time from which its history is still needed. A short one waits for a later batch. */
static uint64_t judge(struct live_stalls *live, const struct history *history, bool is_last)
{
	const struct timeline_thread *thread = &history->thread;
	struct stall_search search = { thread, history->pid, 0, UINT64_MAX, live->store };
	size_t share = BATCH_ITEMS / live->histories.count;
	size_t most = MIN(MAX(share, LEAST_CARRIED_ITEMS), MOST_CARRIED_ITEMS);
	struct thread_loop loop;
	uint64_t needed;

	if (!is_last && items_since(thread, 0) <= most)
		return 0;
	loop = stalls_find_loop(&live->stalls, &search);
	needed = loop.last_wait_start;
	if (is_last || items_since(thread, needed) > most)
		needed = UINT64_MAX;
	else
		search.to = loop.last_wait_end;
	stalls_add_loop(&live->stalls, &search, &loop);
	return needed;
}

static void carry(struct live_stalls *live, struct timeline_thread *thread, uint64_t from,
		  struct chunk_store *store, bool names_stacks)
{
	struct sites *sites = live->stalls.sites;
	struct timeline_thread old = *thread;

	thread->spans = thread->samples = (struct chunk_list){ 0 };
	thread_for_each_span(span, &old, from, UINT64_MAX) {
		struct span *copy = chunk_list_add(&thread->spans, store, &span_codec);

		*copy = *span;
		copy->stack = names_stacks ? sites_keep(sites, span->stack) : span->stack;
	}
	for (size_t index = thread_samples_before(&old, from); index < old.samples.count; index++) {
		struct sample *copy = chunk_list_add(&thread->samples, store, &sample_codec);

		*copy = thread_sample(&old, index);
		copy->stack = names_stacks ? sites_keep(sites, copy->stack) : copy->stack;
	}
	live->carried += thread->spans.count + thread->samples.count;
	clear(&old);
}

/* A store only grows, so what is still needed moves to a new one. */
static void end_batch(struct live_stalls *live, bool names_stacks)
{
	struct chunk_store *store = chunk_store_new(SIZE_MAX);
	VECTOR(uint32_t) ended = { 0 };

	live->added = live->carried = 0;
	hash_map_for_each(entry, &live->histories) {
		struct history *history = entry->pointer;

		carry(live, &history->thread, judge(live, history, history->has_ended), store,
		      names_stacks);
		if (history->has_ended)
			vector_push(&ended, entry->key);
	}
	vector_for_each(id, &ended)
		drop(live, *id);
	vector_free(&ended);
	chunk_store_free(live->store);
	live->store = store;
	/* More lines may be known by the next time. */
	sites_forget_stacks(live->stalls.sites);
}

static void count_item(struct live_stalls *live)
{
	if (++live->added >= MAX(BATCH_ITEMS, live->carried))
		end_batch(live, false);
}

void live_stalls_add_span(struct live_stalls *live, struct timeline_thread *thread,
			  const struct span *span)
{
	*(struct span *)chunk_list_add(&thread->spans, live->store, &span_codec) = *span;
	thread->end = span->end;
	count_item(live);
}

void live_stalls_add_sample(struct live_stalls *live, struct timeline_thread *thread,
			    struct sample sample)
{
	*(struct sample *)chunk_list_add(&thread->samples, live->store, &sample_codec) = sample;
	count_item(live);
}

void live_stalls_end_thread(struct live_stalls *live, uint32_t id)
{
	struct history *history = hash_map_get_pointer(&live->histories, id);

	history->has_ended = true;
	if (history->thread.spans.count < STALLS_LEAST_ROUNDS)
		drop(live, id);
}

void live_stalls_name_stacks(struct live_stalls *live)
{
	if (live->store)
		end_batch(live, true);
}

void live_stalls_finish(struct live_stalls *live)
{
	hash_map_for_each(entry, &live->histories)
		judge(live, entry->pointer, true);
	stalls_sort(&live->stalls);
}

void live_stalls_free(struct live_stalls *live)
{
	hash_map_for_each(entry, &live->histories)
		clear(&((struct history *)entry->pointer)->thread);
	hash_map_free_with_pointers(&live->histories);
	if (live->store)
		chunk_store_free(live->store);
	stalls_free(&live->stalls);
}
