#include "base/interner.h"

uint32_t interner_add(struct interner *interner, const void *bytes, size_t length)
{
	uint64_t key = hash_bytes(bytes, length, 0);
	struct interned added = { .length = length };

	/* Strings whose hashes collide take the following keys. */
	for (uint32_t number; (number = hash_map_get(&interner->by_hash, key)); key++) {
		const struct interned *known = &interner->strings.items[number - 1];

		if (known->length == length && (!length || !memcmp(known->bytes, bytes, length)))
			return number;
	}
	added.bytes = arena_copy(&interner->arena, bytes, length);
	vector_push(&interner->strings, added);
	hash_map_set(&interner->by_hash, key, interner->strings.count);
	return interner->strings.count;
}

uint32_t interner_add_lasting_text(struct interner *interner, const char *text)
{
	uint32_t number = hash_map_get(&interner->by_address, (uintptr_t)text);

	if (!number) {
		number = interner_add_text(interner, text);
		hash_map_set(&interner->by_address, (uintptr_t)text, number);
	}
	return number;
}

void interner_free(struct interner *interner)
{
	vector_free(&interner->strings);
	hash_map_free(&interner->by_hash);
	hash_map_free(&interner->by_address);
	arena_free(&interner->arena);
}
