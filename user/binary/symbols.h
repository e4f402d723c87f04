/* A binary's function symbols, in memory and independent of its file. A zeroed table is empty. */
#pragma once

#include "binary/elf_file.h"

/* Ranges never overlap: a symbol with another inside it is stored in pieces. */
struct symbol_range {
	uint64_t start;
	uint32_t size;
	uint32_t name_offset : 30;
	/* It holds several functions with the same code; see FOLDED_SEPARATOR. */
	uint32_t is_folded : 1;
	/* The symbol has no size, so the range runs to the next symbol. */
	uint32_t size_guessed : 1;
};

struct symbol_table {
	VECTOR(struct symbol_range) ranges;
	struct buffer names;
	/* It came from a .symtab, so static functions are in it too. */
	bool complete;
	bool mini_debug_is_broken;
	/* Some of the file was left out for its size. */
	bool is_past_limits;
};

/* Reads .symtab of `debug`, which may be NULL, and .symtab or MiniDebugInfo, the dynamic symbols,
 * Go's table and the PLT of `binary`. What is malformed is left out. */
void symbol_table_load(struct symbol_table *table, const struct elf_file *binary,
		       const struct elf_file *debug);

struct function_symbol {
	/* Without a version suffix, and valid only during the visit. */
	const char *name;
	uint64_t start;
	/* 0 if the symbol has none. */
	uint64_t size;
	bool is_local;
	/* It is an IFUNC resolver, which picks the real function when the program is loaded. */
	bool is_indirect;
};

/* Visits every alias, unlike a table, and some more than once. PLT entries are left out. */
void symbols_for_each_function(const struct elf_file *binary, const struct elf_file *debug,
			       void (*visit)(void *context, const struct function_symbol *),
			       void *context);

/* NULL if no symbol holds the address. */
const struct symbol_range *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* Narrows [*start, *end), which holds an address without a symbol, so that it overlaps none. */
void symbol_table_clip(const struct symbol_table *table, uint64_t address, uint64_t *start,
		       uint64_t *end);

/* Slow: it compares every name. */
const struct symbol_range *symbol_table_find_name(const struct symbol_table *table,
						  const char *name);

/* As linked, without a version suffix. */
static inline const char *symbol_name(const struct symbol_table *table,
				      const struct symbol_range *range)
{
	return (const char *)table->names.items + range->name_offset;
}

void symbol_table_free(struct symbol_table *table);
