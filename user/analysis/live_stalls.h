/* Finds stalls in a running recording, in flat memory. It keeps the threads' latest spans and
 * samples, and judges them in batches. One thread at a time. */
#pragma once

#include "analysis/stalls.h"

/* Set `stalls.sites` in a zeroed one. */
struct live_stalls {
	struct stalls stalls;

	/* By thread id. */
	struct hash_map histories;
	struct chunk_store *store;
	/* Spans and samples since the last batch, and those that it left. */
	size_t added;
	size_t carried;
};

/* Adds it if it is new. The caller keeps its name, `tid` and exit up to date. It lasts until
 * live_stalls_end_thread(). */
struct timeline_thread *live_stalls_thread(struct live_stalls *live, uint32_t id, uint32_t pid);

void live_stalls_add_span(struct live_stalls *live, struct timeline_thread *thread,
			  const struct span *span);
void live_stalls_add_sample(struct live_stalls *live, struct timeline_thread *thread,
			    struct sample sample);
void live_stalls_end_thread(struct live_stalls *live, uint32_t id);

/* Call before the catalog is emptied. */
void live_stalls_name_stacks(struct live_stalls *live);

/* Completes and sorts `stalls`. */
void live_stalls_finish(struct live_stalls *live);
void live_stalls_free(struct live_stalls *live);
