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

/* Where CFI exists it is left alone, except for glibc's known faults on arm64. */
void stubs_add_rules(const struct stub_finder *finder);

/* The rest is for the architectures' files. */

enum {
	/* Each stub shifts the table's rows, so their number is capped.
	 */
	MAX_STUBS_OF_A_KIND = 256,
};

/* Each architecture supplies these three. */
void stubs_add_init_or_fini(const struct stub_finder *finder, uint64_t start);
void stubs_add_plt(const struct stub_finder *finder, uint64_t start, uint64_t end);
void stubs_add_architecture_rules(const struct stub_finder *finder);

void stub_fill(const struct stub_finder *finder, uint64_t start, uint64_t end,
	       struct unwind_rule rule, bool function_start);

/* A string literal as the last two arguments of the functions below. */
#define CODE(bytes) bytes, sizeof(bytes) - 1

/* Whether the instructions at the address start with these bytes. */
bool stub_code_is(const struct stub_finder *finder, uint64_t address, const void *bytes,
		  size_t length);

/* The address of the first occurrence of these bytes in [start, end), or 0. */
uint64_t stub_find_code(const struct stub_finder *finder, uint64_t start, uint64_t end,
			const void *bytes, size_t length);
