/* The payload of a lines block: files, lines and inlined calls, keyed by module id and offset. */
#pragma once

#include "base/bytes.h"
#include "capture/source.h"

enum lines_column {
	LINES_OFFSETS,
	LINES_DEPTHS,
	LINES_FUNCTIONS,
	LINES_FILES,
	LINES_NUMBERS,
	LINES_TEXTS,
	LINES_COLUMN_COUNT,
};

/* A zeroed table is empty. */
struct line_table {
	struct interner module_ids;
	/* For each module, from an offset to its innermost level. */
	VECTOR(struct hash_map) modules;
	/* Levels form a tree, since most offsets share their outer ones. */
	struct interner levels;
	struct interner texts;
	/* Roughly what it would take as a payload. */
	size_t bytes;
};

/* Copies the source's levels, of which there must be some, over any that the offset had. */
void line_table_add(struct line_table *table, const struct module_id *module, uint64_t offset,
		    const struct source *source);

/* Replaces the source's levels, and returns whether there are any. Their texts are the table's. */
bool line_table_find(struct line_table *table, const struct module_id *module, uint64_t offset,
		     struct source *source);

/* Appends the whole table to empty columns. */
void line_table_encode(const struct line_table *table, struct buffer columns[LINES_COLUMN_COUNT]);

/* Returns false if the block is malformed; the lines before the fault are kept. */
bool line_table_add_block(struct line_table *table, struct slice columns[LINES_COLUMN_COUNT]);

/* Leaves it empty. */
void line_table_free(struct line_table *table);
