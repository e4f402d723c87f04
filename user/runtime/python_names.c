/* From the bytes that were copied out of a code object to a function, a file and a line. */
#include "runtime/python.h"

enum {
	CO_COROUTINE = 0x80,
	/* In 3.10's table. */
	NO_LINE = -128,
};

/* The kinds of entry in a location table, from 3.11. Those below the first keep the line. */
enum {
	ONE_LINE = 10,
	NO_COLUMNS = 13,
	LONG_FORM = 14,
};

static void append_character(struct buffer *out, uint32_t code)
{
	/* A lone surrogate of this range stands for a byte of a file's name that is no UTF-8. */
	bool is_byte = code < 0x80 || (code >= 0xdc80 && code <= 0xdcff);
	int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

	if (!code || code > 0x10ffff || is_byte) {
		vector_push(out, code && is_byte ? (uint8_t)code : '?');
		return;
	}
	vector_push(out, (uint8_t)(0xff80 >> following | code >> 6 * following));
	while (following--)
		vector_push(out, 0x80 | (code >> 6 * following & 0x3f));
}

static void take_text(struct slice *bytes, struct python_text text, struct buffer *out)
{
	struct slice characters = slice_take(bytes, text.bytes);

	while (text.width && characters.left)
		append_character(out, slice_fixed(&characters, text.width));
}

/* The three below give 0 if the table ends first, as one that was too long to copy does. */

/* Pairs of how far the offset moves on, in bytes, and how the line then changes. */
static uint32_t line_in_3_9(struct slice table, uint32_t line, uint32_t instruction)
{
	bool is_whole = table.left < PYTHON_TABLE_BYTES;

	for (uint32_t offset = 0; table.left;) {
		offset += slice_byte(&table);
		if (offset > 2 * instruction)
			return line;
		line += (int8_t)slice_byte(&table);
	}
	return is_whole ? line : 0;
}

/* Pairs of a range's length in bytes, and how its line differs from the one before. */
static uint32_t line_in_3_10(struct slice table, uint32_t line, uint32_t instruction)
{
	for (uint32_t end = 0; table.left;) {
		int8_t change;

		end += slice_byte(&table);
		change = (int8_t)slice_byte(&table);
		line += change == NO_LINE ? 0 : change;
		if (end > 2 * instruction)
			return line;
	}
	return 0;
}

/* Six bits to a byte, lowest first, with the sign in the lowest of all. */
static uint32_t take_line_change(struct slice *table)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (int shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = slice_byte(table);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has the top bit, and then its kind and its count of instructions. */
static uint32_t line_in_locations(struct slice table, uint32_t line, uint32_t instruction)
{
	for (uint32_t end = 0; table.left;) {
		uint8_t first = slice_byte(&table);
		uint32_t kind = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (kind == NO_COLUMNS || kind == LONG_FORM)
			line += take_line_change(&table);
		else if (kind >= ONE_LINE && kind < NO_COLUMNS)
			line += kind - ONE_LINE;
		end += (first & 7) + 1;
		if (end > instruction)
			return line;
	}
	return 0;
}

static uint32_t line_at(const struct python_definition *code, struct slice table, uint32_t position)
{
	if (!position)
		return code->first_line;
	if (position == SIDE_POSITION_UNKNOWN)
		return 0;
	if (code->minor_version == 9)
		return line_in_3_9(table, code->first_line, position - 1);
	if (code->minor_version == 10)
		return line_in_3_10(table, code->first_line, position - 1);
	return line_in_locations(table, code->first_line, position - 1);
}

void python_name_frame(const struct side_definition *definition, uint32_t position,
		       struct side_name *name)
{
	const struct python_definition *code = (const void *)definition;
	struct slice bytes =
		slice_of(code->bytes, code->name.bytes + code->file.bytes + code->table_bytes);

	take_text(&bytes, code->name, &name->function);
	take_text(&bytes, code->file, &name->file);
	name->line = line_at(code, bytes, position);
	name->is_coroutine = code->flags & CO_COROUTINE;
}
