/* Open addressing with linear probing. Stack interning keeps hundreds of thousands of entries, and
 * this costs 16 bytes for each where the distribution's general tables cost 40 to 70. */
#include "base/hash_map.h"

#include <xxhash.h>

#include "base/memory.h"

enum {
	FIRST_CAPACITY = 16,
};

static size_t home_index(const struct hash_map *map, uint64_t key)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15ULL;
	uint64_t mixed = (key ^ key >> 29) * golden_ratio;

	return (mixed ^ mixed >> 32) & (map->capacity - 1);
}

/* The key's entry, or the free one where it belongs. */
static struct hash_entry *probe(const struct hash_map *map, uint64_t key)
{
	size_t index = home_index(map, key);

	while (map->entries[index].value && map->entries[index].key != key)
		index = (index + 1) & (map->capacity - 1);
	return &map->entries[index];
}

static void grow(struct hash_map *map)
{
	struct hash_map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
	map->entries = must_calloc(map->capacity, sizeof(*map->entries));
	hash_map_for_each(entry, &old)
		*probe(map, entry->key) = *entry;
	free(old.entries);
}

static struct hash_entry *claim(struct hash_map *map, uint64_t key)
{
	struct hash_entry *entry;

	if (map->count >= map->capacity / 4 * 3)
		grow(map);
	entry = probe(map, key);
	if (!entry->value)
		map->count++;
	entry->key = key;
	return entry;
}

uint64_t hash_map_get(const struct hash_map *map, uint64_t key)
{
	return map->count ? probe(map, key)->value : 0;
}

void *hash_map_get_pointer(const struct hash_map *map, uint64_t key)
{
	return map->count ? probe(map, key)->pointer : NULL;
}

void hash_map_set(struct hash_map *map, uint64_t key, uint64_t value)
{
	if (value)
		claim(map, key)->value = value;
	else
		hash_map_remove(map, key);
}

void hash_map_set_pointer(struct hash_map *map, uint64_t key, void *pointer)
{
	hash_map_set(map, key, (uintptr_t)pointer);
}

void hash_map_add(struct hash_map *map, uint64_t key, uint64_t amount)
{
	struct hash_entry *entry;

	if (!amount)
		return;
	entry = claim(map, key);
	if (__builtin_add_overflow(entry->value, amount, &entry->value))
		entry->value = UINT64_MAX;
}

uint64_t hash_map_number(struct hash_map *map, uint64_t key)
{
	struct hash_entry *entry = claim(map, key);

	if (!entry->value)
		entry->value = map->count;
	return entry->value;
}

/* Moves later entries of the run back, so that no probe meets a hole before its key. */
void hash_map_remove(struct hash_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t hole;

	if (!hash_map_get(map, key))
		return;
	hole = probe(map, key) - map->entries;
	for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
		size_t distance_from_home = (next - home_index(map, map->entries[next].key)) & mask;

		if (distance_from_home >= ((next - hole) & mask)) {
			map->entries[hole] = map->entries[next];
			hole = next;
		}
	}
	map->entries[hole].value = 0;
	map->count--;
}

void hash_map_free(struct hash_map *map)
{
	free(map->entries);
	*map = (struct hash_map){ 0 };
}

void hash_map_free_with_pointers(struct hash_map *map)
{
	hash_map_for_each(entry, map)
		free(entry->pointer);
	hash_map_free(map);
}

struct hash_entry *hash_map_next(const struct hash_map *map, struct hash_entry *previous)
{
	size_t index = previous ? (size_t)(previous - map->entries) + 1 : 0;

	for (; index < map->capacity; index++) {
		if (map->entries[index].value)
			return &map->entries[index];
	}
	return NULL;
}

uint64_t hash_bytes(const void *bytes, size_t length, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, length, seed);
}
