/* The function symbols of an ELF file. The recorder's reader would bring libelf into the host, and
 * abort it when memory runs out. A zeroed one is empty. */
#pragma once

#include <elf.h>

#include "lib/modules.h"

struct symbol_file {
	/* Sorted by address. */
	Elf64_Sym *symbols;
	size_t count;
	char *names;
	size_t names_size;
};

/* Fails, and leaves it empty, unless the file has symbols and this build id. */
bool symbol_file_load(struct symbol_file *file, const char *path, const struct build_id *build_id);

/* The function that starts at the address, or NULL. */
const char *symbol_file_find(const struct symbol_file *file, uint64_t address);

void symbol_file_free(struct symbol_file *file);
