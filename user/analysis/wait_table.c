#include "analysis/wait_table.h"

enum {
	LEAST_POOL_THREADS = 4,
	/* A row has a holder from this part of contention on. */
	HELD_RATIO = 10,
	/* Enough to find any that has over an eighth of the time, in bounded memory. */
	CANDIDATES = 8,
};

struct candidate {
	uint64_t key;
	uint64_t ns;
};

struct party_count {
	uint32_t row;
	struct wait_party party;
	uint64_t ns;
	struct candidate sites[CANDIDATES];
	struct candidate threads[CANDIDATES];
};

/* The space-saving count: a new key replaces the least one, and takes over its time. */
static void count_candidate(struct candidate *candidates, uint64_t key, uint64_t ns)
{
	struct candidate *chosen = candidates;

	for (size_t index = 1; index < CANDIDATES && !(chosen->ns && chosen->key == key); index++) {
		struct candidate *next = &candidates[index];

		if ((next->ns && next->key == key) || next->ns < chosen->ns)
			chosen = next;
	}
	chosen->key = key;
	chosen->ns += ns;
}

static void count_party(struct party_counts *parties, uint32_t row, uint64_t ns,
			const struct wait_party *party)
{
	uint64_t key = pair_key(row, (party->thread.name * WAKE_SOURCE_COUNT + party->source) * 2 +
					     party->thread.outside);
	struct party_count *count;
	uint64_t number;

	if (party->source == WAKE_UNKNOWN)
		return;
	number = hash_map_number(&parties->by_key, key);
	if (number > parties->counts.count)
		vector_push(&parties->counts, (struct party_count){ .row = row, .party = *party });
	count = &parties->counts.items[number - 1];
	count->ns += ns;
	count_candidate(count->sites, pair_key(party->is_blocked, party->site), ns);
	count_candidate(count->threads, pair_key(party->thread.pid, party->thread.tid), ns);
}

uint32_t wait_table_add(struct wait_table *table, const struct wait *wait,
			const struct wait_sum *sum)
{
	uint32_t index =
		hash_map_number(&table->rows_by_site, pair_key(wait->at.kind, wait->at.site)) - 1;

	if (index == table->count)
		vector_push(table, (struct wait_row){ .at = wait->at,
						      .waker.party.source = WAKE_UNKNOWN,
						      .holder.party.source = WAKE_UNKNOWN });
	wait_sum_add(&table->items[index].sum, sum);
	table->items[index].contention_ns += wait->is_contention ? sum->ns : 0;
	count_party(&table->wakers, index, sum->ns, &wait->waker);
	count_party(&table->holders, index, sum->ns, &wait->holder);
	if (wait->resource && sum->ns)
		hash_map_add(&table->resource_ns, pair_key(index, wait->resource), sum->ns);
	return index;
}

static uint64_t commonest(const struct candidate *candidates)
{
	const struct candidate *best = candidates;

	for (size_t index = 1; index < CANDIDATES; index++)
		best = candidates[index].ns > best->ns ? &candidates[index] : best;
	return best->key;
}

static void offer_party(struct chief_party *chief, const struct party_count *count)
{
	uint64_t site = commonest(count->sites);
	uint64_t thread = commonest(count->threads);

	chief->all_ns += count->ns;
	if (count->ns <= chief->ns)
		return;
	chief->ns = count->ns;
	chief->has_other_threads = count->threads[1].ns;
	chief->party = count->party;
	chief->party.is_blocked = site >> 32;
	chief->party.site = (uint32_t)site;
	chief->party.thread.pid = thread >> 32;
	chief->party.thread.tid = (uint32_t)thread;
}

void wait_table_finish(struct wait_table *table)
{
	vector_for_each(count, &table->wakers.counts)
		offer_party(&table->items[count->row].waker, count);
	vector_for_each(count, &table->holders.counts)
		offer_party(&table->items[count->row].holder, count);
	hash_map_for_each(entry, &table->resource_ns) {
		struct wait_row *row = &table->items[entry->key >> 32];

		if (entry->value > row->resource_ns) {
			row->resource = (uint32_t)entry->key;
			row->resource_ns = entry->value;
		}
	}
	vector_for_each(row, table) {
		row->parked_ns += row->pooled_threads >= LEAST_POOL_THREADS ? row->pooled_ns : 0;
		/* The rest came before the evidence, or never ended. */
		if (row->contention_ns > row->sum.ns / 2)
			row->parked_ns = 0;
		/* A long wait for a lock may time out again and again before its holder is known.
		 */
		if (row->contention_ns < row->sum.ns / HELD_RATIO &&
		    (row->waker.party.source != WAKE_TIMER || row->parked_ns))
			row->holder.party.source = WAKE_UNKNOWN;
	}
}

static int compare_rows(const void *left_pointer, const void *right_pointer, void *sites)
{
	const struct wait_row *left = left_pointer;
	const struct wait_row *right = right_pointer;

	if (wait_row_is_parked(left) != wait_row_is_parked(right))
		return wait_row_is_parked(left) ? 1 : -1;
	if (!wait_row_is_parked(left) &&
	    left->sum.ns - left->parked_ns != right->sum.ns - right->parked_ns)
		return COMPARE(right->sum.ns - right->parked_ns, left->sum.ns - left->parked_ns);
	if (left->sum.ns != right->sum.ns)
		return COMPARE(right->sum.ns, left->sum.ns);
	if (left->at.site != right->at.site)
		return sites ? sites_compare(sites, left->at.site, right->at.site)
			     : COMPARE(left->at.site, right->at.site);
	return COMPARE(left->at.kind, right->at.kind);
}

void wait_table_rank(struct wait_table *table, const struct sites *sites)
{
	vector_sort_with(table, compare_rows, (void *)sites);
}

void wait_table_free(struct wait_table *table)
{
	free(table->items);
	hash_map_free(&table->rows_by_site);
	vector_free(&table->wakers.counts);
	hash_map_free(&table->wakers.by_key);
	vector_free(&table->holders.counts);
	hash_map_free(&table->holders.by_key);
	hash_map_free(&table->resource_ns);
}
