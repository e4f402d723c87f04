#include "capture/lines.h"

#include "capture/names.h"

/* Texts are numbers in the table's, and `outer` is 0 at level 0. */
struct stored_level {
	uint32_t outer;
	uint32_t function;
	uint32_t file;
	uint32_t line;
};

/* The levels of one offset, outermost first. */
struct level_path {
	uint32_t numbers[SOURCE_MAX_LEVELS];
	size_t count;
};

static const struct stored_level *level_at(const struct line_table *table, uint32_t number)
{
	return (const void *)interner_bytes(&table->levels, number);
}

static uint32_t add_text(struct line_table *table, const void *text, size_t length)
{
	size_t known = table->texts.strings.count;
	uint32_t number = interner_add(&table->texts, text, length);

	table->bytes += number > known ? length : 0;
	return number;
}

static uint32_t add_level(struct line_table *table, struct stored_level level)
{
	table->bytes += sizeof(uint32_t);
	return interner_add(&table->levels, &level, sizeof(level));
}

static struct hash_map *offsets_of(struct line_table *table, const void *id, size_t length)
{
	uint32_t number = interner_add(&table->module_ids, id, length);

	vector_extend_to(&table->modules, number);
	return &table->modules.items[number - 1];
}

static void find_path(const struct line_table *table, uint32_t innermost, struct level_path *path)
{
	path->count = 0;
	for (uint32_t number = innermost; number; number = level_at(table, number)->outer)
		path->count++;
	for (size_t depth = path->count; depth--; innermost = level_at(table, innermost)->outer)
		path->numbers[depth] = innermost;
}

void line_table_add(struct line_table *table, const struct module_id *module, uint64_t offset,
		    const struct source *source)
{
	uint32_t number = 0;

	for (size_t depth = 0; depth < MIN(source->levels.count, SOURCE_MAX_LEVELS); depth++) {
		const struct source_level *level = &source->levels.items[depth];
		struct stored_level stored = { .outer = number, .line = level->line };

		stored.function = add_text(table, level->function, strlen(level->function));
		stored.file = add_text(table, level->file, strlen(level->file));
		number = add_level(table, stored);
	}
	hash_map_set(offsets_of(table, module->bytes, module->length), offset, number);
}

bool line_table_find(struct line_table *table, const struct module_id *module, uint64_t offset,
		     struct source *source)
{
	struct level_path path;

	find_path(table, hash_map_get(offsets_of(table, module->bytes, module->length), offset),
		  &path);
	source->levels.count = 0;
	for (size_t depth = 0; depth < path.count; depth++) {
		const struct stored_level *stored = level_at(table, path.numbers[depth]);
		struct source_level level = {
			.function = interner_bytes(&table->texts, stored->function),
			.file = interner_bytes(&table->texts, stored->file),
			.line = stored->line,
		};

		vector_push(&source->levels, level);
	}
	return path.count;
}

/* Writing. */

struct line_encoder {
	const struct line_table *table;
	struct buffer *columns;
	/* From the table's numbers of texts to the block's. */
	struct hash_map texts;
	struct level_path previous;
	uint32_t line;
};

static void put_text(struct line_encoder *encoder, enum lines_column column, uint32_t text)
{
	const struct interned *bytes = &encoder->table->texts.strings.items[text - 1];
	uint64_t number = hash_map_get(&encoder->texts, text);

	buffer_append_varint(&encoder->columns[column], number);
	if (number)
		return;
	hash_map_set(&encoder->texts, text, encoder->texts.count + 1);
	buffer_append(&encoder->columns[LINES_TEXTS], bytes->bytes, bytes->length + 1);
}

static void put_levels(struct line_encoder *encoder, uint32_t innermost)
{
	struct level_path path;
	size_t shared = 0;

	find_path(encoder->table, innermost, &path);
	while (shared < MIN(path.count, encoder->previous.count) &&
	       path.numbers[shared] == encoder->previous.numbers[shared])
		shared++;
	buffer_append_varint(&encoder->columns[LINES_DEPTHS], shared);
	buffer_append_varint(&encoder->columns[LINES_DEPTHS], path.count - shared);
	for (size_t depth = shared; depth < path.count; depth++) {
		const struct stored_level *level = level_at(encoder->table, path.numbers[depth]);

		if (depth)
			put_text(encoder, LINES_FUNCTIONS, level->function);
		put_text(encoder, LINES_FILES, level->file);
		buffer_append_varint(&encoder->columns[LINES_NUMBERS],
				     zigzag((int32_t)(level->line - encoder->line)));
		encoder->line = level->line;
	}
	encoder->previous = path;
}

static int compare_keys(const void *left, const void *right)
{
	return COMPARE(((const struct hash_entry *)left)->key,
		       ((const struct hash_entry *)right)->key);
}

static void put_module(struct line_encoder *encoder, const struct interned *id,
		       const struct hash_map *offsets)
{
	struct buffer *column = &encoder->columns[LINES_OFFSETS];
	VECTOR(struct hash_entry) sorted = { 0 };
	uint64_t previous = 0;

	hash_map_for_each(entry, offsets)
		vector_push(&sorted, *entry);
	vector_sort(&sorted, compare_keys);
	buffer_append_sized(column, id->bytes, id->length);
	buffer_append_varint(column, sorted.count);
	vector_for_each(entry, &sorted) {
		buffer_append_varint(column, entry->key - previous);
		previous = entry->key;
		put_levels(encoder, entry->value);
	}
	vector_free(&sorted);
}

void line_table_encode(const struct line_table *table, struct buffer columns[LINES_COLUMN_COUNT])
{
	struct line_encoder encoder = { .table = table, .columns = columns };

	for (size_t index = 0; index < table->modules.count; index++)
		put_module(&encoder, &table->module_ids.strings.items[index],
			   &table->modules.items[index]);
	hash_map_free(&encoder.texts);
}

/* Reading. */

struct line_decoder {
	struct line_table *table;
	struct slice *columns;
	/* From the block's numbers of texts to the table's. */
	VECTOR(uint32_t) texts;
	struct level_path path;
	uint32_t line;
};

/* 0 if it is malformed. */
static uint32_t take_text(struct line_decoder *decoder, enum lines_column column)
{
	uint64_t number = slice_varint(&decoder->columns[column]);
	struct slice text;

	if (decoder->columns[column].failed || number > decoder->texts.count)
		return 0;
	if (number)
		return decoder->texts.items[number - 1];
	text = names_take_text(&decoder->columns[LINES_TEXTS]);
	if (text.failed)
		return 0;
	vector_push(&decoder->texts, add_text(decoder->table, text.next, text.left));
	return *vector_last(&decoder->texts);
}

/* Returns the innermost, or 0 if they are malformed. */
static uint32_t take_levels(struct line_decoder *decoder)
{
	struct slice *numbers = &decoder->columns[LINES_NUMBERS];
	struct level_path *path = &decoder->path;
	uint64_t shared = slice_varint(&decoder->columns[LINES_DEPTHS]);
	uint64_t added = slice_varint(&decoder->columns[LINES_DEPTHS]);

	if (decoder->columns[LINES_DEPTHS].failed || shared > path->count ||
	    added > SOURCE_MAX_LEVELS - shared)
		return 0;
	for (path->count = shared; added; added--) {
		struct stored_level level = { 0 };

		level.outer = path->count ? path->numbers[path->count - 1] : 0;
		level.function = path->count ? take_text(decoder, LINES_FUNCTIONS)
					     : add_text(decoder->table, "", 0);
		level.file = take_text(decoder, LINES_FILES);
		level.line = decoder->line += (uint32_t)unzigzag(slice_varint(numbers));
		if (!level.function || !level.file || numbers->failed)
			return 0;
		path->numbers[path->count++] = add_level(decoder->table, level);
	}
	return path->count ? path->numbers[path->count - 1] : 0;
}

static bool take_module(struct line_decoder *decoder)
{
	struct slice *column = &decoder->columns[LINES_OFFSETS];
	struct slice id = slice_take_sized(column);
	struct hash_map *offsets = offsets_of(decoder->table, id.next, id.left);
	uint64_t offset = 0;

	for (uint64_t left = slice_varint(column); left; left--) {
		uint32_t innermost = take_levels(decoder);

		offset += slice_varint(column);
		if (!innermost || column->failed)
			return false;
		hash_map_set(offsets, offset, innermost);
	}
	return !column->failed;
}

bool line_table_add_block(struct line_table *table, struct slice columns[LINES_COLUMN_COUNT])
{
	struct line_decoder decoder = { .table = table, .columns = columns };
	bool intact = true;

	while (intact && columns[LINES_OFFSETS].left)
		intact = take_module(&decoder);
	vector_free(&decoder.texts);
	return intact;
}

void line_table_free(struct line_table *table)
{
	vector_for_each(offsets, &table->modules)
		hash_map_free(offsets);
	vector_free(&table->modules);
	interner_free(&table->module_ids);
	interner_free(&table->levels);
	interner_free(&table->texts);
	table->bytes = 0;
}
