/* A min-heap of pointers keyed by time, for merging streams. A zeroed heap is empty, and
 * vector_free() frees one. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct time_entry {
	uint64_t time;
	void *pointer;
};

struct time_heap {
	struct time_entry *items;
	size_t count;
	size_t capacity;
};

/* UINT64_MAX if the heap is empty. */
static inline uint64_t time_heap_first_time(const struct time_heap *heap)
{
	return heap->count ? heap->items[0].time : UINT64_MAX;
}

/* A time of UINT64_MAX leaves the pointer out. */
static inline void time_heap_add(struct time_heap *heap, uint64_t time, void *pointer)
{
	size_t index = heap->count;

	if (time == UINT64_MAX)
		return;
	vector_extend_to(heap, index + 1);
	for (; index && heap->items[(index - 1) / 2].time > time; index = (index - 1) / 2)
		heap->items[index] = heap->items[(index - 1) / 2];
	heap->items[index] = (struct time_entry){ time, pointer };
}

/* A time of UINT64_MAX removes the first pointer. */
static inline void time_heap_retime_first(struct time_heap *heap, uint64_t time)
{
	struct time_entry moved = { time, heap->items[0].pointer };
	size_t index = 0;

	if (time == UINT64_MAX)
		moved = heap->items[--heap->count];
	for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
		if (child + 1 < heap->count &&
		    heap->items[child + 1].time < heap->items[child].time)
			child++;
		if (moved.time <= heap->items[child].time)
			break;
		heap->items[index] = heap->items[child];
	}
	heap->items[index] = moved;
}
