/* Writes the viewer's page, and after it the data: named sections, deflated and in base64, so that
 * no byte of a name can end up as markup. user/viewer/payload.js reads them. */
#pragma once

#include "analysis/views.h"
#include "base/bytes.h"
#include "format/json.h"

/* Unsigned numbers as LEB128. Their first bytes are kept apart from the rest, which suits deflate's
 * one code for a block. A zeroed column is empty. */
struct html_column {
	struct buffer heads;
	struct buffer tails;
};

static inline void html_column_add(struct html_column *column, uint64_t value)
{
	vector_push(&column->heads, value < 128 ? value : value | 128);
	if (value >= 128)
		buffer_append_varint(&column->tails, value >> 7);
}

struct html_page;

struct html_page *html_page_open(FILE *out);

/* Frees the column. */
void html_page_add_column(struct html_page *page, const char *name, struct html_column *column);

/* A section that holds one object, whose members go between the two calls. */
struct json *html_page_open_object(struct html_page *page);
void html_page_close_object(struct html_page *page, const char *name);

/* A string as the page shows it, with control characters spelled out. */
void html_write_text(struct json *json, const char *key, const char *text);

/* The member `unit`. */
void html_write_unit(struct json *json, const struct unit *unit);

/* Frees the page. Returns 0 or a negative errno value; write errors are left on the stream. */
int html_page_close(struct html_page *page);
