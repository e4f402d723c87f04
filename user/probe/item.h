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
	uint16_t kind;
	/* For a BPF record, which ring it came through. */
	uint16_t ring;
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

static inline size_t padded_to_word(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static inline size_t item_span(size_t payload_size)
{
	return sizeof(struct item) + padded_to_word(payload_size);
}

/* For filling an item from a ring, whose size is a power of two. */
static inline void ring_copy_out(void *to, const uint8_t *data, size_t data_bytes,
				 uint64_t position, size_t length)
{
	size_t offset = position & (data_bytes - 1);
	size_t before_wrap = MIN(length, data_bytes - offset);

	memcpy(to, data + offset, before_wrap);
	if (before_wrap < length)
		memcpy((uint8_t *)to + before_wrap, data, length - before_wrap);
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

/* For the item that was appended last. */
static inline void item_shorten(struct buffer *items, struct item *item, size_t size)
{
	items->count -= item_span(item->size) - item_span(size);
	item->size = size;
}

/* What one source gave in one round of the drain, oldest first. */
struct chunk {
	struct chunk *next;
	size_t source;
	struct buffer items;
	size_t consumed;
};

/* One round. Every record that entered its ring before the watermark is in this batch or an earlier
 * one. */
struct batch {
	struct batch *next;
	uint64_t watermark;
	size_t bytes;
	struct chunk *chunks;
};
