/* Sums amounts by key, where a key is any run of bytes, such as a struct without padding. A zeroed
 * tally is empty. */
#pragma once

#include "base/interner.h"

struct tally_row {
	/* The tally's copy. */
	const void *key;
	uint64_t amount;
	/* Breaks ties, so that the same capture always reads the same. */
	uint32_t first_seen;
};

struct tally {
	/* In order of first appearance, until tally_sort(). */
	VECTOR(struct tally_row) rows;
	struct interner keys;
};

void tally_add(struct tally *tally, const void *key, size_t key_bytes, uint64_t amount);

/* Largest first. Nothing may be added afterwards. */
void tally_sort(struct tally *tally);

void tally_free(struct tally *tally);
