/* Builds an unwind table from a binary's .eh_frame and .debug_frame. */
#pragma once

#include "binary/elf_file.h"
#include "unwind/table.h"

/* Fills a zeroed table. `debug` is the separate debug file, or NULL. The files are not trusted:
 * entries that are malformed are counted in the table and left out. */
void cfi_build_table(struct unwind_table *table, struct rule_set *rules,
		     const struct elf_file *binary, const struct elf_file *debug);
