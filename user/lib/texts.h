/* Copies of names in a ring's text area, found by a hash of their contents. No lock is taken: two
 * threads that add a new name at once both copy it, and one copy is wasted. */
#pragma once

#include "lib/tracer.h"

enum {
	/* Stands in for whatever no longer fits. */
	TEXT_OVERFLOW = 0,
	/* Its category is not recorded. */
	TEXT_UNWANTED = 1,
};

void texts_init(struct tracer *tracer);

uint64_t texts_hash(const void *bytes, size_t length, uint64_t seed);

/* The number for an event's category and name, or one of the two above. */
uint32_t texts_of_event(struct tracer *tracer, const char *category, const char *name);

/* The same, whichever categories are recorded. */
uint32_t texts_of_thread_name(struct tracer *tracer, const char *name);

static inline const char *texts_category_or_default(const char *category)
{
	return category && *category ? category : "default";
}

/* The steps of the above, for entries of other kinds. The first two give TEXT_OVERFLOW for none. */
uint32_t texts_find(struct tracer *tracer, uint64_t hash);
uint32_t texts_reserve(struct tracer *tracer, size_t bytes);
void texts_publish(struct tracer *tracer, uint64_t hash, uint32_t number);
