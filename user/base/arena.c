#include "base/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

enum {
	CHUNK_BYTES = 32 << 10,
};

struct arena_chunk {
	struct arena_chunk *older;
	size_t capacity;
	char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
	size = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
	if (!arena->newest || size > arena->newest->capacity - arena->used) {
		size_t capacity = MAX(size, CHUNK_BYTES);
		struct arena_chunk *chunk = must_calloc(1, sizeof(*chunk) + capacity);

		chunk->older = arena->newest;
		chunk->capacity = capacity;
		*arena = (struct arena){ .newest = chunk };
	}
	arena->used += size;
	return arena->newest->bytes + arena->used - size;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
	char *copy = arena_allocate(arena, length + 1);

	if (length)
		memcpy(copy, bytes, length);
	return copy;
}

char *arena_copy_text(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

void arena_free(struct arena *arena)
{
	while (arena->newest) {
		struct arena_chunk *older = arena->newest->older;

		free(arena->newest);
		arena->newest = older;
	}
}
