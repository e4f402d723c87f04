#include "probe/stack_cache.h"

#define FRAMES_OFFSET offsetof(struct stack_record, stack.frames)

struct frame_list {
	__u64 *items;
	size_t count;
	size_t capacity;
};

struct producer_cache {
	struct frame_list kernel[STACK_CACHE_ENTRIES];
	struct frame_list user[STACK_CACHE_ENTRIES];
};

static struct producer_cache *cache_of(struct stack_cache *cache, uint16_t producer)
{
	vector_extend_to(&cache->producers, producer + 1U);
	if (!cache->producers.items[producer])
		cache->producers.items[producer] = must_calloc(1, sizeof(struct producer_cache));
	return cache->producers.items[producer];
}

/* Copies one part of a stack, from the record or from its entry. Returns how many frames. */
static uint16_t expand_part(struct stack_cache *cache, struct frame_list *entries, uint8_t number,
			    const __u64 *sent, uint16_t count, __u64 *to)
{
	struct frame_list *entry = number ? &entries[number - 1] : NULL;

	if (entry && count) {
		vector_reserve(entry, count);
		entry->count = count;
		memcpy(entry->items, sent, count * sizeof(*sent));
	} else if (entry) {
		cache->hits++;
		sent = entry->items;
		count = entry->count;
	}
	memcpy(to, sent, count * sizeof(*sent));
	return count;
}

const struct record_header *stack_cache_expand(struct stack_cache *cache,
					       const struct record_header *record, size_t *size)
{
	const struct walked_stack *sent = &((const struct stack_record *)record)->stack;
	struct walked_stack *whole = &cache->whole.stack;
	struct producer_cache *producer;
	size_t trailer_bytes;
	size_t sent_count;
	size_t count;

	if ((record->type != RECORD_SWITCH_OUT && record->type != RECORD_WAKE) ||
	    (!sent->kernel_entry && !sent->user_entry))
		return record;
	producer = cache_of(cache, record->producer);
	memcpy(&cache->whole, record, FRAMES_OFFSET);
	whole->kernel_count = expand_part(cache, producer->kernel, sent->kernel_entry, sent->frames,
					  sent->kernel_count, whole->frames);
	whole->user_count = expand_part(cache, producer->user, sent->user_entry,
					sent->frames + sent->kernel_count, sent->user_count,
					whole->frames + whole->kernel_count);
	whole->kernel_entry = 0;
	whole->user_entry = 0;

	sent_count = (size_t)sent->kernel_count + sent->user_count;
	count = (size_t)whole->kernel_count + whole->user_count;
	trailer_bytes = *size - FRAMES_OFFSET - sent_count * sizeof(__u64);
	memcpy(whole->frames + count, sent->frames + sent_count, trailer_bytes);
	*size = FRAMES_OFFSET + count * sizeof(__u64) + trailer_bytes;
	return &cache->whole.header;
}

void stack_cache_free(struct stack_cache *cache)
{
	vector_for_each(producer, &cache->producers) {
		for (size_t index = 0; *producer && index < STACK_CACHE_ENTRIES; index++) {
			vector_free(&(*producer)->kernel[index]);
			vector_free(&(*producer)->user[index]);
		}
		free(*producer);
	}
	vector_free(&cache->producers);
}
