/* Lists that grow with a capture's length, yet take little memory. Only a list's last items are an
 * array. The others are packed in chunks, in a store that moves to a scratch file as it grows.
 *
 * Items are read by value, so any number of loops may nest. One thread at a time. */
#pragma once

#include "base/bytes.h"

enum {
	CHUNK_ITEMS = 256,
	/* No item is larger, packed or not. */
	CHUNK_MAX_ITEM_BYTES = 56,
};

/* The fields are for the functions below. */
struct chunk_store {
	size_t memory_bytes;
	/* The first `written` bytes are in the file, and the others in `unwritten`. */
	int fd;
	uint64_t written;
	uint64_t max_file_bytes;
	struct buffer unwritten;
	/* Of `unwritten`, once the file takes no more; 0 until then. */
	uint64_t max_unwritten_bytes;
	size_t lists;
	struct chunk_slot *slots;
};

/* It moves to a scratch file once it holds `memory_bytes`. */
struct chunk_store *chunk_store_new(size_t memory_bytes);
void chunk_store_free(struct chunk_store *store);

/* It has outgrown `memory_bytes`. */
static inline bool chunk_store_is_large(const struct chunk_store *store)
{
	return store->written || store->max_unwritten_bytes;
}

/* Neither the scratch file nor memory can take much more. */
static inline bool chunk_store_is_full(const struct chunk_store *store)
{
	return store->max_unwritten_bytes && store->unwritten.count > store->max_unwritten_bytes;
}

struct chunk_codec {
	size_t item_bytes;
	/* Of the uint64_t that chunk_list_count_up_to() goes by. */
	size_t key_offset;
	/* Returns the end of what it wrote. If these are NULL, items are stored as they are. */
	uint8_t *(*pack)(const void *items, size_t count, uint8_t *packed);
	void (*unpack)(const uint8_t *packed, size_t count, void *items);
};

struct chunk_index {
	/* The chunk that is unpacked, counted from 1; 0 if none is. */
	size_t unpacked_number;
	const uint8_t *unpacked;

	VECTOR(struct chunk) chunks;
	struct chunk_store *store;
	const struct chunk_codec *codec;
	struct chunk_slot *slot;
};

/* A zeroed one is empty. Free it before its store. */
struct chunk_list {
	size_t count;

	/* The items from this one on are in `tail`. */
	size_t packed_count;
	uint8_t *tail;
	size_t tail_capacity;
	struct chunk_index *index;
};

void chunk_list_free(struct chunk_list *list);

/* For the functions below. */
void chunk_list_grow(struct chunk_list *list, struct chunk_store *store,
		     const struct chunk_codec *codec);
void chunk_list_reopen(struct chunk_list *list, const struct chunk_codec *codec);
void chunk_list_unpack(const struct chunk_list *list, size_t item);

/* Returns the new item, for the caller to fill in. */
static inline void *chunk_list_add(struct chunk_list *list, struct chunk_store *store,
				   const struct chunk_codec *codec)
{
	if (list->count - list->packed_count == list->tail_capacity)
		chunk_list_grow(list, store, codec);
	return list->tail + (list->count++ - list->packed_count) * codec->item_bytes;
}

/* It may be changed, until the list is next added to. NULL if the list is empty. */
static inline void *chunk_list_last(struct chunk_list *list, const struct chunk_codec *codec)
{
	if (!list->count)
		return NULL;
	if (list->count == list->packed_count)
		chunk_list_reopen(list, codec);
	return list->tail + (list->count - 1 - list->packed_count) * codec->item_bytes;
}

void chunk_list_remove_last(struct chunk_list *list, const struct chunk_codec *codec);

/* Only for a codec that does not pack. */
void chunk_list_replace(struct chunk_list *list, const struct chunk_codec *codec, size_t index,
			const void *item);

/* Packs the last items too, for a list that is unlikely to grow. */
void chunk_list_shrink(struct chunk_list *list, struct chunk_store *store,
		       const struct chunk_codec *codec);

/* Valid only until any list of the store is next used. The rest of its chunk follows it. */
static inline const void *chunk_list_peek(const struct chunk_list *list, size_t index,
					  size_t item_bytes)
{
	if (index >= list->packed_count)
		return list->tail + (index - list->packed_count) * item_bytes;
	if (list->index->unpacked_number != index / CHUNK_ITEMS + 1)
		chunk_list_unpack(list, index);
	return list->index->unpacked + index % CHUNK_ITEMS * item_bytes;
}

#define chunk_list_get(type, list, index) \
	(*(const type *)chunk_list_peek(list, index, sizeof(type)))

/* In a list sorted by the codec's key: how many items have it at or below `key`. */
size_t chunk_list_count_up_to(const struct chunk_list *list, const struct chunk_codec *codec,
			      uint64_t key);

/* `copy` follows a size_t that holds the next index. */
static inline const void *chunk_list_copy_next(const struct chunk_list *list, const void *copy,
					       size_t item_bytes)
{
	size_t *index = (size_t *)copy - 1;

	if (*index >= list->count)
		return NULL;
	return memcpy((void *)copy, chunk_list_peek(list, (*index)++, item_bytes), item_bytes);
}

/* `item` points to a copy, which lasts for one round. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define chunk_list_for_each_while(type, item, list, first, condition)                    \
	for (const type *item = &(struct { size_t index; type copy; }){ .index = (first) }.copy; \
	     chunk_list_copy_next(list, item, sizeof(type)) && (condition);)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#define chunk_list_for_each(type, item, list) chunk_list_for_each_while(type, item, list, 0, true)
