/* The payload of a names block: function ranges, keyed by module id and offset. */
#pragma once

#include "base/bytes.h"
#include "capture/catalog.h"

enum names_column {
	NAMES_RANGES,
	NAMES_TEXTS,
	NAMES_COLUMN_COUNT,
};

struct named_range {
	struct module_id module;
	struct symbol symbol;
};

/* Sorts the ranges and appends them, each once, to the columns. */
void names_encode(struct named_range *ranges, size_t count,
		  struct buffer columns[NAMES_COLUMN_COUNT]);

/* A text that ends in a zero byte, without that byte. Fails if it is too long. */
struct slice names_take_text(struct slice *texts);

/* The names of all blocks read so far. A zeroed table is empty. */
struct name_table {
	struct interner module_ids;
	VECTOR(struct module_names) modules;
	struct interner texts;
	uint32_t blocks_read;
};

/* Returns false if the block is malformed; the names before the fault are kept. */
bool name_table_add_block(struct name_table *table, struct slice columns[NAMES_COLUMN_COUNT]);

/* Of the ranges that hold the offset, one with a name beats one without, and then a later block
 * beats an earlier one. NULL if there is none. Valid until the table changes. */
const struct symbol *name_table_find(struct name_table *table, const struct module_id *module,
				     uint64_t offset);

void name_table_free(struct name_table *table);
