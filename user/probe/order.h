/* Merges the rings into one stream in time order. A zeroed order is empty. One thread at a time. */
#pragma once

#include "base/time_heap.h"
#include "probe/item.h"

struct order {
	/* For each source, the chunks that are not used up; NULL until it has given any. */
	VECTOR(struct chunk_queue *) queues;
	/* The queues that have an item to give, by its time. */
	struct time_heap heap;
	uint64_t last_time;
};

/* Takes over the batch, and delivers what is not newer than its watermark. A record is timestamped
 * just before it enters its ring, so it may come late if its CPU stalls in between; it then gets
 * the previous record's time. */
void order_add(struct order *order, struct batch *batch,
	       void (*deliver)(void *context, const struct item *item), void *context);

void order_free(struct order *order);

void batch_free(struct batch *batch);
