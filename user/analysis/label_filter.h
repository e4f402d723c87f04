/* --where: which label sets pass. */
#pragma once

#include "base/error.h"
#include "capture/labels.h"

/* Each is KEY=VALUE, and borrowed. */
struct label_terms {
	const char **items;
	size_t count;
	size_t capacity;
};

/* By label set: whether it has, for each key among the terms, one of that key's values. The caller
 * frees it. NULL if no set has some term; the error then lists what there is. */
bool *label_sets_matching(const struct catalog *catalog, const struct label_terms *terms,
			  struct error *err);
