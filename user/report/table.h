/* A table that is written once and comes out either as aligned text or as an array of JSON objects.
 *
 * Each cell gives its column's title and its key. One without a title is for JSON only, and one
 * without a key for text only. Every row has the same cells. */
#pragma once

#include "analysis/views.h"
#include "base/arena.h"
#include "format/json.h"
#include "report/terminal.h"

/* Set `terminal`, or `json` with an object open, in a zeroed one. It serves table after table. */
struct table {
	const struct terminal *terminal;
	struct json *json;
	/* No empty line goes before the next table. */
	bool starts_output;

	size_t rows;
	/* The last cell went into the text. */
	bool has_last_cell;
	VECTOR(struct table_column) columns;
	VECTOR(struct table_cell) cells;
	enum style row_style;
	struct arena arena;
};

void table_begin(struct table *table, const char *key);
void table_row(struct table *table, enum style style);

/* Texts may hold any bytes. NULL is null, or an empty cell. */
void table_text(struct table *table, const char *title, const char *key, const char *text);

/* A text that may be shortened to fit. `lead`, which is printable, goes before it unshortened. */
void table_name(struct table *table, const char *title, const char *key, const char *lead,
		const char *name);

/* Right-aligned text for people; JSON gets nothing. */
void table_figure(struct table *table, const char *title, const char *text);

void table_id(struct table *table, const char *title, const char *key, uint64_t id);
void table_count(struct table *table, const char *title, const char *key, uint64_t count);
void table_duration(struct table *table, const char *title, const char *key, uint64_t ns);
void table_amount(struct table *table, const char *title, const char *key, const struct unit *unit,
		  uint64_t amount);

/* A percentage for people, and `part` itself for JSON. */
void table_share(struct table *table, const char *title, const char *key, uint64_t part,
		 uint64_t whole);

/* The last cell's column gives way if names would otherwise be too short to read. */
void table_mark_minor(struct table *table);

/* Prints the text after an empty line; nothing if there is no row. `omitted` counts rows left out.
 */
void table_end(struct table *table, size_t omitted);
