/* A Go program's own table of its functions, .gopclntab, which stripping leaves. It has their
 * names, frame sizes, lines and inlined calls. Go 1.18 and later; the contents are not trusted. */
#pragma once

#include "binary/dwarf_lines.h"
#include "binary/elf_file.h"

/* Valid until the file is closed. It owns nothing. */
struct go_table {
	const struct elf_file *file;
	uint32_t function_count;
	uint64_t text;
	/* The type descriptors, and what inlining trees are offsets from; 0 if not found. */
	uint64_t types;
	uint64_t types_end;
	uint64_t function_data;

	bool is_before_1_20;
	uint8_t pc_unit;
	struct slice names;
	struct slice units;
	struct slice files;
	struct slice values;
	struct slice functions;
};

/* Whether Go's linker made the file, or a part of it. */
bool go_is_in(const struct elf_file *file);

/* Returns false if the file has no table that can be read. */
bool go_table_open(struct go_table *table, const struct elf_file *file);

/* The N of Go 1.N, or 0. */
unsigned int go_minor_version(const struct elf_file *file);

enum go_function_flags {
	GO_IS_TOP_FRAME = 1,
	GO_WRITES_SP = 2,
	GO_IS_ASSEMBLY = 4,
};

struct go_function {
	const char *name;
	uint64_t start;
	/* Where the next one starts. */
	uint64_t limit;
	uint8_t flags;
	/* Where its values start, for go_values_of(). */
	uint32_t frame_sizes;
	struct slice record;
};

/* In order of address. Returns false for one that is malformed. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);

/* A value for each range of a function's code. */
struct go_values {
	uint64_t start;
	uint64_t end;
	int32_t value;

	struct slice bytes;
	uint64_t limit;
	uint8_t pc_unit;
};

struct go_values go_values_of(const struct go_table *table, const struct go_function *function,
			      uint32_t offset);

/* Moves to the first range, or to the next. Returns false at the end. */
bool go_values_next(struct go_values *values);

/* As dwarf_lines_find(). Returns false if no Go function holds the address. */
bool go_table_find_lines(const struct go_table *table, uint64_t address, size_t max_levels,
			 dwarf_level_visitor *visit, void *context);
