/* The instructions in a range of a binary, in Intel's syntax. */
#pragma once

#include "base/error.h"
#include "binary/symbols.h"

struct decoded {
	uint64_t address;
	uint32_t size;
	char *text;
};

struct disassembly {
	struct decoded *items;
	size_t count;
	size_t capacity;
};

/* Appends them. The symbols name the targets of calls. */
int disassemble(struct disassembly *code, const struct elf_file *binary,
		const struct symbol_table *symbols, uint64_t start, uint64_t size,
		struct error *err);
void disassembly_free(struct disassembly *code);
