/* A map from 64-bit keys to nonzero 64-bit values or pointers, in one flat array.
 * A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct hash_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

struct hash_map {
	struct hash_entry *entries;
	size_t count;
	size_t capacity;
};

/* 0 or NULL if the key is absent. */
uint64_t hash_map_get(const struct hash_map *map, uint64_t key);
void *hash_map_get_pointer(const struct hash_map *map, uint64_t key);

/* 0 or NULL removes the key. */
void hash_map_set(struct hash_map *map, uint64_t key, uint64_t value);
void hash_map_set_pointer(struct hash_map *map, uint64_t key, void *pointer);

/* Adds to a counter; an absent one starts at zero. */
void hash_map_add(struct hash_map *map, uint64_t key, uint64_t amount);

/* Numbers keys from 1 in order of first use, and returns this key's number. Use the map for nothing
 * else. */
uint64_t hash_map_number(struct hash_map *map, uint64_t key);

void hash_map_remove(struct hash_map *map, uint64_t key);

/* Leaves the map empty and usable. The second form also frees each value. */
void hash_map_free(struct hash_map *map);
void hash_map_free_with_pointers(struct hash_map *map);

/* The map must not change inside the loop. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define hash_map_for_each(entry, map)                                      \
	for (struct hash_entry *entry = hash_map_next(map, NULL); (entry); \
	     (entry) = hash_map_next(map, entry))
/* NOLINTEND(bugprone-macro-parentheses) */

struct hash_entry *hash_map_next(const struct hash_map *map, struct hash_entry *previous);

uint64_t hash_bytes(const void *bytes, size_t length, uint64_t seed);

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}
