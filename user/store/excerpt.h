/* What rotated files and flight dumps share: each is a recording of its own. */
#pragma once

#include "base/clock.h"
#include "capture/recording.h"

/* How long an excerpt waits for the source lines of its newest frames. */
#define EXCERPT_LINES_TIMEOUT_NS NS_PER_SECOND

/* The part of `whole` from `start_ns` on. Its texts are those of the whole, and its date is by the
 * wall clock as that is now. */
static inline struct recording excerpt_from(const struct recording *whole, uint64_t start_ns)
{
	struct recording excerpt = *whole;

	excerpt.start_ns = start_ns;
	excerpt.start_unix_ns = start_ns + clock_unix_offset();
	return excerpt;
}

/* The same, for a part after which the recording goes on. */
static inline struct recording excerpt_between(const struct recording *whole, uint64_t start_ns,
					       uint64_t end_ns)
{
	struct recording excerpt = excerpt_from(whole, start_ns);

	excerpt.end_ns = end_ns;
	excerpt.ending = ENDING_CONTINUED;
	return excerpt;
}
