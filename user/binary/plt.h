/* Names PLT entries, which have no symbols, after the functions that they jump to. */
#pragma once

#include "base/hash_map.h"
#include "binary/elf_file.h"

#define PLT_SUFFIX "@plt"

enum {
	PLT_SECTION_COUNT = 4,
};

extern const char *const plt_section_names[PLT_SECTION_COUNT];

/* `target` lasts only for the call. */
typedef void plt_visitor(void *context, uint64_t start, uint64_t end, const char *target);

void plt_for_each_entry(const struct elf_file *file, plt_visitor *visit, void *context);

/* The GOT slot that the entry at this address jumps through, or 0. */
uint64_t plt_slot_of(const struct elf_file *file, uint64_t entry);

/* Maps each slot that a resolver in this file fills, with a version for the CPU, to that resolver.
 */
void plt_find_resolvers(const struct elf_file *file, struct hash_map *resolvers);
