#include "analysis/chunk_list.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory_limit.h"
#include "base/scratch_file.h"

enum {
	/* Each list has one chunk unpacked, until there are more lists than this. */
	SLOTS = 4096,
	/* With what a codec may touch past the end. */
	MAX_CHUNK_BYTES = CHUNK_ITEMS * CHUNK_MAX_ITEM_BYTES + 8,
	/* Once there is a file. This much stays in the processor's cache. */
	WRITE_BYTES = 256 << 10,
	FIRST_TAIL_ITEMS = 4,
	/* Fewer take less memory than an index. */
	LEAST_SHRUNK_ITEMS = 16,
};

struct chunk {
	uint64_t last_key;
	uint64_t offset : 48;
	uint64_t bytes : 16;
};

struct chunk_slot {
	struct chunk_index *owner;
	struct buffer items;
};

struct chunk_store *chunk_store_new(size_t memory_bytes)
{
	struct chunk_store *store = must_calloc(1, sizeof(*store));

	store->memory_bytes = memory_bytes;
	store->fd = -1;
	store->slots = must_calloc(SLOTS, sizeof(*store->slots));
	return store;
}

void chunk_store_free(struct chunk_store *store)
{
	for (size_t slot = 0; slot < MIN(store->lists, SLOTS); slot++)
		buffer_free(&store->slots[slot].items);
	free(store->slots);
	buffer_free(&store->unwritten);
	file_close(&store->fd);
	free(store);
}

/* A file in a tmpfs would take the same memory, and memory_available() would not see it do so. */
static void open_file(struct chunk_store *store)
{
	struct statfs file_system;

	store->fd = scratch_file_open(&store->max_file_bytes);
	if (!fstatfs(store->fd, &file_system) && file_system.f_type == TMPFS_MAGIC)
		store->max_file_bytes = 0;
}

static void write_out(struct chunk_store *store)
{
	struct buffer *unwritten = &store->unwritten;
	bool is_first = store->fd < 0;

	if (is_first)
		open_file(store);
	if (store->written + unwritten->count <= store->max_file_bytes &&
	    !file_write_all(store->fd, unwritten->items, unwritten->count)) {
		store->written += unwritten->count;
		if (is_first)
			buffer_free(unwritten);
		unwritten->count = 0;
	} else {
		/* The other half is for the buffer's growth, and for the analysis. */
		store->max_unwritten_bytes = unwritten->count + memory_available() / 2;
	}
}

static void forget_unpacked(struct chunk_index *index)
{
	index->unpacked_number = 0;
	if (index->slot->owner == index)
		index->slot->owner = NULL;
}

static uint64_t key_of(const struct chunk_codec *codec, const uint8_t *items, size_t index)
{
	uint64_t key;

	memcpy(&key, items + index * codec->item_bytes + codec->key_offset, sizeof(key));
	return key;
}

static void pack_tail(struct chunk_list *list, struct chunk_store *store,
		      const struct chunk_codec *codec)
{
	struct buffer *unwritten = &store->unwritten;
	size_t count = list->count - list->packed_count;
	size_t bytes = count * codec->item_bytes;
	uint8_t *packed;

	if (!list->index) {
		list->index = must_calloc(1, sizeof(*list->index));
		list->index->store = store;
		list->index->codec = codec;
		list->index->slot = &store->slots[store->lists++ % SLOTS];
	}
	vector_reserve(unwritten, unwritten->count + MAX_CHUNK_BYTES);
	packed = unwritten->items + unwritten->count;
	if (codec->pack)
		bytes = codec->pack(list->tail, count, packed) - packed;
	else
		memcpy(packed, list->tail, bytes);
	vector_push(&list->index->chunks,
		    (struct chunk){ key_of(codec, list->tail, count - 1),
				    store->written + unwritten->count, bytes });
	unwritten->count += bytes;
	list->packed_count = list->count;
	if (!store->max_unwritten_bytes && (unwritten->count >= store->memory_bytes ||
					    (store->written && unwritten->count >= WRITE_BYTES)))
		write_out(store);
}

static void check_scratch(int result)
{
	if (result)
		fail_at_once(
			"cannot use a scratch file in %s: %s\n  set TMPDIR to another directory",
			scratch_directory(), strerror(-result));
}

void chunk_list_unpack(const struct chunk_list *list, size_t item)
{
	struct chunk_index *index = list->index;
	const struct chunk_store *store = index->store;
	const struct chunk *chunk = &index->chunks.items[item / CHUNK_ITEMS];
	size_t count = MIN(list->packed_count - item / CHUNK_ITEMS * CHUNK_ITEMS, CHUNK_ITEMS);
	struct chunk_slot *slot = index->slot;
	uint8_t copy[MAX_CHUNK_BYTES];
	const uint8_t *packed = copy;

	if (chunk->offset >= store->written)
		packed = store->unwritten.items + (chunk->offset - store->written);
	else
		check_scratch(file_read_at(store->fd, copy, chunk->bytes, chunk->offset));
	if (slot->owner)
		forget_unpacked(slot->owner);
	vector_reserve(&slot->items, count * index->codec->item_bytes);
	if (index->codec->unpack)
		index->codec->unpack(packed, count, slot->items.items);
	else
		memcpy(slot->items.items, packed, chunk->bytes);
	slot->owner = index;
	index->unpacked = slot->items.items;
	index->unpacked_number = item / CHUNK_ITEMS + 1;
}

static void resize_tail(struct chunk_list *list, const struct chunk_codec *codec, size_t capacity)
{
	list->tail = must_realloc(list->tail, capacity, codec->item_bytes);
	list->tail_capacity = capacity;
}

/* Makes the last chunk the tail again. The tail must be empty. */
void chunk_list_reopen(struct chunk_list *list, const struct chunk_codec *codec)
{
	size_t first = (list->count - 1) / CHUNK_ITEMS * CHUNK_ITEMS;
	size_t count = list->count - first;

	resize_tail(list, codec, count);
	memcpy(list->tail, chunk_list_peek(list, first, codec->item_bytes),
	       count * codec->item_bytes);
	forget_unpacked(list->index);
	list->index->chunks.count--;
	list->packed_count = first;
}

void chunk_list_grow(struct chunk_list *list, struct chunk_store *store,
		     const struct chunk_codec *codec)
{
	if (list->packed_count % CHUNK_ITEMS)
		chunk_list_reopen(list, codec);
	if (list->tail_capacity == CHUNK_ITEMS)
		pack_tail(list, store, codec);
	else
		resize_tail(list, codec,
			    MIN(2 * list->tail_capacity + FIRST_TAIL_ITEMS, CHUNK_ITEMS));
}

void chunk_list_remove_last(struct chunk_list *list, const struct chunk_codec *codec)
{
	if (chunk_list_last(list, codec))
		list->count--;
}

void chunk_list_replace(struct chunk_list *list, const struct chunk_codec *codec, size_t index,
			const void *item)
{
	size_t bytes = codec->item_bytes;
	struct chunk_store *store;
	uint64_t offset;

	if (index >= list->packed_count) {
		memcpy(list->tail + (index - list->packed_count) * bytes, item, bytes);
		return;
	}
	store = list->index->store;
	offset =
		list->index->chunks.items[index / CHUNK_ITEMS].offset + index % CHUNK_ITEMS * bytes;
	if (offset >= store->written)
		memcpy(store->unwritten.items + (offset - store->written), item, bytes);
	else if (pwrite(store->fd, item, bytes, (off_t)offset) != (ssize_t)bytes)
		check_scratch(-EIO);
	forget_unpacked(list->index);
}

void chunk_list_shrink(struct chunk_list *list, struct chunk_store *store,
		       const struct chunk_codec *codec)
{
	if (list->count == list->packed_count || list->count < LEAST_SHRUNK_ITEMS)
		return;
	pack_tail(list, store, codec);
	free(list->tail);
	list->tail = NULL;
	list->tail_capacity = 0;
}

size_t chunk_list_count_up_to(const struct chunk_list *list, const struct chunk_codec *codec,
			      uint64_t key)
{
	size_t first = 0;

	if (list->packed_count)
		first = MIN(vector_count_up_to(&list->index->chunks, last_key, key) * CHUNK_ITEMS,
			    list->packed_count);
	if (first == list->count)
		return first;
	return first + sorted_count_up_to(chunk_list_peek(list, first, codec->item_bytes),
					  MIN(list->count - first, CHUNK_ITEMS), codec->item_bytes,
					  codec->key_offset, sizeof(key), key);
}

void chunk_list_free(struct chunk_list *list)
{
	if (list->index) {
		forget_unpacked(list->index);
		vector_free(&list->index->chunks);
	}
	free(list->index);
	free(list->tail);
	*list = (struct chunk_list){ 0 };
}
