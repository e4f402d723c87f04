/* Keeps pointers so that the one with the oldest time is first. A zeroed heap is empty. */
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

/* A time of UINT64_MAX leaves the pointer out, or removes it. */
void time_heap_add(struct time_heap *heap, uint64_t time, void *pointer);
void time_heap_retime_first(struct time_heap *heap, uint64_t time);

static inline uint64_t time_heap_first_time(const struct time_heap *heap)
{
	return heap->count ? heap->items[0].time : UINT64_MAX;
}
