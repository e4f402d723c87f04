/* Many small allocations that are freed together. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
	struct arena_chunk *newest;
	size_t used;
};

/* Zeroed, and aligned for any integer or pointer. */
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));

/* Copies `length` bytes and adds a terminating zero. */
char *arena_copy(struct arena *arena, const void *bytes, size_t length);
char *arena_copy_text(struct arena *arena, const char *text);

void arena_free(struct arena *arena);
