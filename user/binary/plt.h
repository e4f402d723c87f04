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

/* What the loader will put in each slot, by the slot's address. Zeroed, it is empty. */
struct got {
	/* A symbol's name, which lasts while the file is open. */
	struct hash_map imports;
	/* An address in this file. */
	struct hash_map addresses;
	/* The address of a resolver, which picks a function's version for the CPU. */
	struct hash_map resolvers;
};

void got_read(struct got *got, const struct elf_file *file);
void got_free(struct got *got);
