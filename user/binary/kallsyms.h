/* The running kernel's function names. A zeroed table is empty. */
#pragma once

#include "binary/elf_file.h"

struct kernel_module {
	/* "[kernel]", or a loaded module's name in brackets. */
	char *name;
	/* Of its lowest symbol. */
	uint64_t address;
};

struct kernel_symbol {
	uint64_t address;
	uint32_t name_offset;
	uint32_t module;
};

struct kallsyms {
	VECTOR(struct kernel_symbol) symbols;
	/* The kernel itself is the first. */
	VECTOR(struct kernel_module) modules;
	struct buffer names;
};

/* Reads a file in the format of /proc/kallsyms. Returns 0, -EPERM if the kernel hides the
 * addresses, or another negative errno. */
int kallsyms_load(struct kallsyms *table, const char *path);

/* NULL for code that was loaded after the table was. Otherwise sets *size. */
const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, uint64_t address,
					  uint64_t *size);

static inline const char *kallsyms_name(const struct kallsyms *table,
					const struct kernel_symbol *symbol)
{
	return (const char *)table->names.items + symbol->name_offset;
}

void kallsyms_free(struct kallsyms *table);

/* The address of the kernel's first function, or 0 if this process may not see it. Far quicker than
 * loading a table. */
uint64_t kallsyms_text_start(void);

struct build_id kernel_build_id(void);
