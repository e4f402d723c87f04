/* Tracy identifies a frame by its address alone, for a whole session. So each function gets a range
 * of synthetic addresses: the same in every process, and never used for other code. They also give
 * away nothing of where code really lies.
 *
 * For one thread that adds and one that looks up. */
#pragma once

#include <pthread.h>

#include "capture/source.h"

/* The texts last as long as the table. */
struct code_location {
	const char *image;
	const char *function;
	uint64_t function_address;
	uint32_t function_bytes;
	/* Where a live recording's source lines can be asked for. */
	bool is_in_elf_file;
	struct module_id module;
	uint64_t offset;
};

/* A zeroed one is empty, once its lock is initialized. */
struct address_table {
	pthread_mutex_t lock;
	struct interner texts;
	struct interner function_keys;
	VECTOR(struct code_location) functions;
	uint64_t next_address;
	/* Address to an index in `entries`, plus one. */
	struct hash_map entry_numbers;
	VECTOR(struct address_entry) entries;
	VECTOR(struct source_level) levels;
	/* Some frames did not fit. */
	bool overflowed;
};

/* The stack below the calls that are inlined at its leaf. */
static inline uint32_t stack_outside_inlines(const struct catalog *catalog, uint32_t stack)
{
	while (stack_leaf(catalog, stack)->inlined && !stack_is_empty(stack_caller(catalog, stack)))
		stack = stack_caller(catalog, stack);
	return stack;
}

/* The address of a stack's leaf. Calls that are inlined there share it. */
uint64_t address_table_add(struct address_table *table, const struct catalog *catalog,
			   uint32_t stack);

/* An address for something that is no code, such as "[cut]". */
uint64_t address_table_add_label(struct address_table *table, const char *label);

/* Returns false for an address that it never gave out. `source` gets the lines that the catalog
 * had, if any. */
bool address_table_find(struct address_table *table, uint64_t address,
			struct code_location *location, struct source *source);

void address_table_free(struct address_table *table);
