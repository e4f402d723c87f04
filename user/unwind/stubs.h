/* Rules for the small pieces of code that toolchains ship without CFI: entry points, the C
 * runtime's stubs, PLTs, and trampolines. Short processes spend much of their time in them, taking
 * the first fault on a page. Each is recognised by its position or its instructions. */
#pragma once

#include "binary/symbols.h"
#include "unwind/table.h"

struct stub_finder {
	struct unwind_table *table;
	struct rule_set *rules;
	const struct elf_file *binary;
	const struct symbol_table *symbols;
};

/* Changes only code that has no CFI. */
void stubs_add_rules(const struct stub_finder *finder);

/* The rest is for the architectures' files. */

void stubs_add_architecture_rules(const struct stub_finder *finder);

void stub_fill(const struct stub_finder *finder, uint64_t start, uint64_t end,
	       struct unwind_rule rule, bool function_start);

struct code_gap {
	uint64_t start;
	uint64_t end;
	/* The rule of the code that follows; NULL at the end of the table. */
	const struct unwind_rule *next_rule;
};

/* Calls `visit` for each stretch of executable addresses without CFI, highest first. */
void stubs_for_each_gap(const struct stub_finder *finder,
			void (*visit)(const struct stub_finder *, const struct code_gap *));

/* Whether the instructions at the address start with these bytes. */
bool stub_code_is(const struct stub_finder *finder, uint64_t address, const void *bytes,
		  size_t length);

/* The address of the first occurrence of these bytes in [start, end), or 0. */
uint64_t stub_find_code(const struct stub_finder *finder, uint64_t start, uint64_t end,
			const void *bytes, size_t length);
