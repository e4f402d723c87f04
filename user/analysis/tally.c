#include "analysis/tally.h"

void tally_add(struct tally *tally, const void *key, size_t key_bytes, uint64_t amount)
{
	uint32_t number = interner_add(&tally->keys, key, key_bytes);

	if (number > tally->rows.count)
		vector_push(&tally->rows,
			    (struct tally_row){ .key = interner_bytes(&tally->keys, number),
						.first_seen = number });
	tally->rows.items[number - 1].amount += amount;
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
	const struct tally_row *left = left_pointer;
	const struct tally_row *right = right_pointer;

	if (left->amount != right->amount)
		return COMPARE(right->amount, left->amount);
	return COMPARE(left->first_seen, right->first_seen);
}

void tally_sort(struct tally *tally)
{
	vector_sort(&tally->rows, compare_rows);
}

void tally_free(struct tally *tally)
{
	vector_free(&tally->rows);
	interner_free(&tally->keys);
}
