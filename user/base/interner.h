/* Gives equal byte strings the same number, counted from 1. A zeroed interner is empty. */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"
#include "base/vector.h"

struct interned {
	/* Followed by a zero byte; stays in place until the interner is freed. */
	const char *bytes;
	size_t length;
};

struct interner {
	VECTOR(struct interned) strings;
	struct hash_map by_hash;
	struct hash_map by_address;
	struct arena arena;
};

uint32_t interner_add(struct interner *interner, const void *bytes, size_t length);

static inline uint32_t interner_add_text(struct interner *interner, const char *text)
{
	return interner_add(interner, text, strlen(text));
}

/* Faster, by caching the pointer. `text` must not change, move or be freed before the interner. */
uint32_t interner_add_lasting_text(struct interner *interner, const char *text);

static inline const char *interner_bytes(const struct interner *interner, uint32_t number)
{
	return interner->strings.items[number - 1].bytes;
}

/* The interner's own copy. */
static inline const char *interner_keep(struct interner *interner, const void *bytes, size_t length)
{
	return interner_bytes(interner, interner_add(interner, bytes, length));
}

static inline const char *interner_keep_text(struct interner *interner, const char *text)
{
	return interner_keep(interner, text, strlen(text));
}

void interner_free(struct interner *interner);
