#include "analysis/wait_table.h"

enum {
	LEAST_POOL_THREADS = 4,
	/* Enough to find any site that ends over an eighth of the time, in bounded memory. */
	SITE_CANDIDATES = 8,
};

struct site_candidate {
	uint32_t site;
	uint64_t ns;
};

struct waker_count {
	uint32_t row;
	struct wait_waker waker;
	uint64_t ns;
	struct site_candidate sites[SITE_CANDIDATES];
};

/* The space-saving count: a new site replaces the least one, and takes over its time. */
static void count_site(struct waker_count *count, uint32_t site, uint64_t ns)
{
	struct site_candidate *chosen = count->sites;

	for (size_t index = 1; index < SITE_CANDIDATES && !(chosen->ns && chosen->site == site);
	     index++) {
		struct site_candidate *next = &count->sites[index];

		if ((next->ns && next->site == site) || next->ns < chosen->ns)
			chosen = next;
	}
	chosen->site = site;
	chosen->ns += ns;
}

static void count_waker(struct wait_table *table, uint32_t row, uint64_t ns,
			const struct wait_waker *waker)
{
	uint64_t key = pair_key(row, (waker->thread_name * WAKE_SOURCE_COUNT + waker->source) * 2 +
					     waker->outside);
	uint64_t number = hash_map_number(&table->wakers_by_key, key);

	if (number > table->wakers.count)
		vector_push(&table->wakers, (struct waker_count){ .row = row, .waker = *waker });
	table->wakers.items[number - 1].ns += ns;
	count_site(&table->wakers.items[number - 1], waker->site, ns);
}

uint32_t wait_table_add(struct wait_table *table, const struct wait *wait,
			const struct wait_sum *sum)
{
	uint64_t number =
		hash_map_number(&table->rows_by_site, pair_key(wait->at.kind, wait->at.site));

	if (number > table->count)
		vector_push(table, (struct wait_row){ .at = wait->at });
	wait_sum_add(&table->items[number - 1].sum, sum);
	if (wait->waker.source != WAKE_UNKNOWN)
		count_waker(table, number - 1, sum->ns, &wait->waker);
	return number - 1;
}

static void choose_site(struct waker_count *count)
{
	const struct site_candidate *best = count->sites;

	for (size_t index = 1; index < SITE_CANDIDATES; index++)
		best = count->sites[index].ns > best->ns ? &count->sites[index] : best;
	count->waker.site = best->site;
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
		return sites_compare(sites, left->at.site, right->at.site);
	return COMPARE(left->at.kind, right->at.kind);
}

void wait_table_rank(struct wait_table *table, const struct sites *sites)
{
	vector_for_each(count, &table->wakers) {
		struct wait_row *row = &table->items[count->row];

		if (count->ns <= row->waker_ns)
			continue;
		choose_site(count);
		row->waker = &count->waker;
		row->waker_ns = count->ns;
	}
	vector_for_each(row, table)
		row->parked_ns += row->pooled_threads >= LEAST_POOL_THREADS ? row->pooled_ns : 0;
	vector_sort_with(table, compare_rows, (void *)sites);
}

void wait_table_free(struct wait_table *table)
{
	free(table->items);
	hash_map_free(&table->rows_by_site);
	vector_free(&table->wakers);
	hash_map_free(&table->wakers_by_key);
}
