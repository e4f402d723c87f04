/* What waits between the drain and the recorder: records of any ring, each behind this header. */
#pragma once

#include "base/bytes.h"

enum item_kind {
	ITEM_BPF_RECORD,
	ITEM_PERF_RECORD,
	ITEM_LOSS,
	/* A zero-terminated warning. */
	ITEM_NOTE,
};

struct item {
	uint64_t time;
	uint32_t kind;
	uint32_t size;
	/* Padded to a multiple of 8 bytes. */
	uint8_t payload[];
};

struct loss_item {
	uint64_t count;
	uint64_t since;
	/* An enum loss_kind. */
	uint32_t kind;
};

static inline size_t item_span(size_t payload_size)
{
	return sizeof(struct item) + ((payload_size + 7) & ~(size_t)7);
}

/* Returns the item, whose payload is still to be written if `payload` is NULL. */
static inline struct item *item_append(struct buffer *items, enum item_kind kind, uint64_t time,
				       const void *payload, size_t size)
{
	struct item *item;

	vector_reserve(items, items->count + item_span(size));
	item = (struct item *)(items->items + items->count);
	items->count += item_span(size);
	*item = (struct item){ .time = time, .kind = kind, .size = size };
	if (payload)
		memcpy(item->payload, payload, size);
	return item;
}

/* What one source gave in one round of the drain, oldest first. */
struct chunk {
	struct chunk *next;
	size_t source;
	struct buffer items;
	size_t consumed;
};

/* One round. Every record older than the watermark is in this batch or an earlier one. */
struct batch {
	struct batch *next;
	uint64_t watermark;
	size_t bytes;
	struct chunk *chunks;
};
