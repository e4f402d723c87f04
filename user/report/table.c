#include "report/table.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/names.h"

enum {
	GAP_WIDTH = 2,
	LEAST_NAME_WIDTH = 12,
	READABLE_NAME_WIDTH = 24,
};

enum column_layout {
	LAYOUT_LEFT,
	LAYOUT_RIGHT,
	LAYOUT_SHRINKING,
};

struct table_column {
	const char *title;
	enum column_layout layout;
	size_t width;
	bool is_used;
	bool is_minor;
};

/* Printable. */
struct table_cell {
	const char *lead;
	const char *text;
	enum style style;
};

void table_begin(struct table *table, const char *key)
{
	table->rows = 0;
	if (table->json)
		json_open_array(table->json, key);
}

void table_row(struct table *table, enum style style)
{
	if (table->json && table->rows)
		json_close_object(table->json);
	if (table->json)
		json_open_object(table->json, NULL);
	table->rows++;
	table->row_style = style;
}

static void add_cell(struct table *table, const char *title, enum column_layout layout,
		     const char *lead, const char *text)
{
	AUTO_FREE char *printable = NULL;
	struct table_column *column;

	table->has_last_cell = !table->json && title;
	if (!table->has_last_cell)
		return;
	printable = text_printable(text ? text : "");
	if (table->rows == 1)
		vector_push(&table->columns,
			    (struct table_column){ .title = arena_copy_text(&table->arena, title),
						   .layout = layout,
						   .width = text_width(title) });
	column = &table->columns.items[table->cells.count % table->columns.count];
	column->width = MAX(column->width, text_width(lead) + text_width(printable));
	column->is_used |= *printable;
	vector_push(&table->cells, (struct table_cell){ arena_copy_text(&table->arena, lead),
							arena_copy_text(&table->arena, printable),
							table->row_style });
}

void table_text(struct table *table, const char *title, const char *key, const char *text)
{
	if (table->json && key)
		json_string(table->json, key, text);
	add_cell(table, title, LAYOUT_LEFT, "", text);
}

void table_name(struct table *table, const char *title, const char *key, const char *lead,
		const char *name)
{
	if (table->json && key)
		json_string(table->json, key, name);
	add_cell(table, title, LAYOUT_SHRINKING, lead, name);
}

void table_figure(struct table *table, const char *title, const char *text)
{
	add_cell(table, title, LAYOUT_RIGHT, "", text);
}

/* Returns whether a cell of text is still to be made. */
static bool add_number(struct table *table, const char *key, uint64_t number)
{
	if (table->json && key)
		json_unsigned(table->json, key, number);
	return !table->json;
}

void table_id(struct table *table, const char *title, const char *key, uint64_t id)
{
	struct short_text digits;

	snprintf(digits.text, sizeof(digits.text), "%" PRIu64, id);
	if (add_number(table, key, id))
		table_figure(table, title, digits.text);
}

void table_count(struct table *table, const char *title, const char *key, uint64_t count)
{
	if (add_number(table, key, count))
		table_figure(table, title, text_count(count).text);
}

void table_duration(struct table *table, const char *title, const char *key, uint64_t ns)
{
	if (add_number(table, key, ns))
		table_figure(table, title, ns ? text_duration(ns).text : "0");
}

void table_amount(struct table *table, const char *title, const char *key, const struct unit *unit,
		  uint64_t amount)
{
	(unit->is_time ? table_duration : table_count)(table, title, key, amount);
}

void table_share(struct table *table, const char *title, const char *key, uint64_t part,
		 uint64_t whole)
{
	if (add_number(table, key, part))
		table_figure(table, title, text_percent(part, whole).text);
}

void table_mark_minor(struct table *table)
{
	if (table->rows == 1 && table->has_last_cell)
		vector_last(&table->columns)->is_minor = true;
}

static bool is_too_wide(const struct table *table)
{
	size_t width = 0;

	vector_for_each(column, &table->columns)
		width += column->is_used ? column->width + GAP_WIDTH : 0;
	return width > table->terminal->width + GAP_WIDTH;
}

/* Takes from the widest first. */
static void shrink_names(struct table *table, size_t least_width)
{
	while (is_too_wide(table)) {
		struct table_column *widest = NULL;

		vector_for_each(column, &table->columns) {
			if (column->layout == LAYOUT_SHRINKING && column->width > least_width &&
			    (!widest || column->width > widest->width))
				widest = column;
		}
		if (!widest)
			return;
		widest->width--;
	}
}

static void fit_columns(struct table *table)
{
	shrink_names(table, READABLE_NAME_WIDTH);
	vector_for_each(column, &table->columns) {
		if (column->is_minor && is_too_wide(table))
			column->is_used = false;
	}
	shrink_names(table, LEAST_NAME_WIDTH);
}

static void append_cell(struct buffer *line, const struct table_column *column, const char *lead,
			const char *text)
{
	AUTO_BUFFER struct buffer cell = { 0 };
	AUTO_BUFFER struct buffer name = { 0 };
	int padding;

	if (!column->is_used)
		return;
	buffer_printf(&cell, "%s", lead);
	text_shorten(&cell, MAX(column->width / 2, MIN(column->width, LEAST_NAME_WIDTH)));
	buffer_printf(&name, "%s", text);
	shorten_name(&name, column->width - text_width(buffer_text(&cell)));
	buffer_printf(&cell, "%s", buffer_text(&name));
	padding = (int)(column->width - text_width(buffer_text(&cell)));
	if (column->layout == LAYOUT_RIGHT)
		buffer_printf(line, "%*s%s%*s", padding, "", buffer_text(&cell), GAP_WIDTH, "");
	else
		buffer_printf(line, "%s%*s", buffer_text(&cell), padding + GAP_WIDTH, "");
}

static void print_line(const struct terminal *terminal, struct buffer *line, enum style style)
{
	while (line->count && *vector_last(line) == ' ')
		line->count--;
	fprintf(terminal->out, "%s%s%s\n", terminal_style(terminal, style), buffer_text(line),
		style == STYLE_PLAIN ? "" : terminal_plain(terminal));
	line->count = 0;
}

static void print_text(struct table *table, size_t omitted)
{
	AUTO_BUFFER struct buffer line = { 0 };

	fit_columns(table);
	if (!table->starts_output)
		fputc('\n', table->terminal->out);
	table->starts_output = false;
	vector_for_each(column, &table->columns)
		append_cell(&line, column, "", column->title);
	print_line(table->terminal, &line, STYLE_BOLD);
	for (size_t index = 0; index < table->cells.count; index++) {
		const struct table_cell *cell = &table->cells.items[index];

		append_cell(&line, &table->columns.items[index % table->columns.count], cell->lead,
			    cell->text);
		if ((index + 1) % table->columns.count == 0)
			print_line(table->terminal, &line, cell->style);
	}
	if (!omitted)
		return;
	buffer_printf(&line, "and %s more", text_count(omitted).text);
	print_line(table->terminal, &line, STYLE_DIM);
}

void table_end(struct table *table, size_t omitted)
{
	if (table->json && table->rows)
		json_close_object(table->json);
	if (table->json)
		json_close_array(table->json);
	else if (table->rows)
		print_text(table, omitted);
	vector_free(&table->columns);
	vector_free(&table->cells);
	arena_free(&table->arena);
}
