/* The names of generated code, from lines of "START SIZE NAME" as in /tmp/perf-PID.map.
 * A zeroed map is empty. */
#pragma once

#include <stdbool.h>

#include "base/bytes.h"
#include "base/hash_map.h"

struct jit_function {
	uint64_t start;
	uint32_t size;
	/* Distinguishes functions that held the same address at different times. */
	uint16_t generation;
	char *name;
};

struct jit_map {
	/* From a page's number to the functions in it. */
	struct hash_map pages;
	size_t bytes;
	uint16_t generation;
	/* The start of a line whose end is still to come. */
	struct buffer partial_line;
	uint64_t garbled_lines;
	/* Functions were left out to bound its memory. */
	bool is_full;
};

/* The text may end anywhere. A function replaces all that it overlaps. */
void jit_map_add_text(struct jit_map *map, const char *text, size_t length);

/* The same for one function. It copies the name. */
void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, const char *name);

/* NULL if no function holds the address. Valid until the map changes. */
const struct jit_function *jit_map_find(const struct jit_map *map, uint64_t address);

/* What was wrong with its text, to follow the file's name, or NULL. The caller frees it. */
char *jit_map_describe_fault(const struct jit_map *map);

void jit_map_free(struct jit_map *map);
