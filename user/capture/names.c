#include "capture/names.h"

enum {
	/* Of the ranges around an offset. Real ones come from a few files, and hardly nest. */
	MAX_RANGES_SEARCHED = 256,
	MIN_ENTRIES_SORTED_EARLY = 10000,
};

struct name_entry {
	struct symbol symbol;
	/* How many entries there are up to the last before it that ends later; 0 if none does. */
	uint32_t outer;
	uint32_t block;
};

struct module_names {
	VECTOR(struct name_entry) entries;
	/* These many at the start are sorted, and have no repeats. */
	size_t sorted_count;
};

static int compare_ranges(const void *left_pointer, const void *right_pointer)
{
	const struct named_range *left = left_pointer;
	const struct named_range *right = right_pointer;
	int by_module = memcmp(&left->module, &right->module, sizeof(left->module));

	if (by_module)
		return by_module;
	if (left->symbol.start != right->symbol.start)
		return COMPARE(left->symbol.start, right->symbol.start);
	if (left->symbol.size != right->symbol.size)
		return COMPARE(left->symbol.size, right->symbol.size);
	return strcmp(left->symbol.name, right->symbol.name);
}

static void encode_module(const struct named_range *ranges, size_t count,
			  struct buffer columns[NAMES_COLUMN_COUNT])
{
	struct buffer *out = &columns[NAMES_RANGES];
	uint64_t previous_end = 0;

	buffer_append_sized(out, ranges->module.bytes, ranges->module.length);
	buffer_append_varint(out, count);
	for (size_t index = 0; index < count; index++) {
		const struct symbol *symbol = &ranges[index].symbol;

		buffer_append_varint(out, symbol->start - previous_end);
		buffer_append_varint(out, symbol->size);
		buffer_append(&columns[NAMES_TEXTS], symbol->name, strlen(symbol->name) + 1);
		previous_end = symbol->start + symbol->size;
	}
}

void names_encode(struct named_range *ranges, size_t count,
		  struct buffer columns[NAMES_COLUMN_COUNT])
{
	size_t kept = 0;

	qsort(ranges, count, sizeof(*ranges), compare_ranges);
	for (size_t index = 0; index < count; index++) {
		if (!kept || compare_ranges(&ranges[index], &ranges[kept - 1]))
			ranges[kept++] = ranges[index];
	}
	count = kept;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       !memcmp(&ranges[end].module, &ranges[first].module, sizeof(ranges->module)))
			end++;
		encode_module(ranges + first, end - first, columns);
	}
}

static struct module_names *names_of(struct name_table *table, const void *id, size_t length)
{
	uint32_t number = interner_add(&table->module_ids, id, length);

	vector_extend_to(&table->modules, number);
	return &table->modules.items[number - 1];
}

struct slice names_take_text(struct slice *texts)
{
	size_t length = texts->left ? strnlen((const char *)texts->next, texts->left) : 0;
	struct slice text;

	if (length > CAPTURE_MAX_TEXT_BYTES)
		slice_fail(texts);
	text = slice_take(texts, length + 1);
	text.left = MIN(text.left, length);
	return text;
}

static const char *take_text(struct name_table *table, struct slice *texts)
{
	struct slice text = names_take_text(texts);

	if (text.failed)
		return NULL;
	return interner_keep(&table->texts, text.next, text.left);
}

static bool is_better(const struct name_entry *entry, const struct name_entry *than)
{
	bool named = *entry->symbol.name;

	if (named != (bool)*than->symbol.name)
		return named;
	return entry->block > than->block;
}

static int compare_entries(const void *left_pointer, const void *right_pointer)
{
	const struct name_entry *left = left_pointer;
	const struct name_entry *right = right_pointer;

	if (left->symbol.start != right->symbol.start)
		return COMPARE(left->symbol.start, right->symbol.start);
	if (left->symbol.size != right->symbol.size)
		return COMPARE(left->symbol.size, right->symbol.size);
	return is_better(right, left) - is_better(left, right);
}

static uint64_t end_of(const struct name_entry *entry)
{
	return entry->symbol.start + entry->symbol.size;
}

/* Every segment repeats its names; of equal ranges only the best is kept. */
static void sort_entries(struct module_names *names)
{
	struct name_entry *entries = names->entries.items;
	size_t kept = 0;

	vector_sort(&names->entries, compare_entries);
	vector_for_each(entry, &names->entries) {
		if (kept && entries[kept - 1].symbol.start == entry->symbol.start &&
		    entries[kept - 1].symbol.size == entry->symbol.size)
			continue;
		entry->outer = kept;
		while (entry->outer && end_of(&entries[entry->outer - 1]) <= end_of(entry))
			entry->outer = entries[entry->outer - 1].outer;
		entries[kept++] = *entry;
	}
	names->entries.count = kept;
	names->sorted_count = kept;
}

bool name_table_add_block(struct name_table *table, struct slice columns[NAMES_COLUMN_COUNT])
{
	struct slice *ranges = &columns[NAMES_RANGES];

	table->blocks_read++;
	while (ranges->left) {
		struct slice id = slice_take_sized(ranges);
		struct module_names *names = names_of(table, id.next, id.left);
		uint64_t previous_end = 0;

		for (uint64_t left = slice_varint(ranges); left; left--) {
			struct name_entry entry = { .block = table->blocks_read };

			entry.symbol.start = previous_end + slice_varint(ranges);
			entry.symbol.size = slice_varint(ranges);
			entry.symbol.name = take_text(table, &columns[NAMES_TEXTS]);
			if (ranges->failed || !entry.symbol.name)
				return false;
			vector_push(&names->entries, entry);
			previous_end = entry.symbol.start + entry.symbol.size;
		}
		/* Or the repeats would pile up with the capture's length. */
		if (names->entries.count > 4 * names->sorted_count + MIN_ENTRIES_SORTED_EARLY)
			sort_entries(names);
	}
	return !ranges->failed;
}

const struct symbol *name_table_find(struct name_table *table, const struct module_id *module,
				     uint64_t offset)
{
	struct module_names *names = names_of(table, module->bytes, module->length);
	const struct name_entry *best = NULL;
	size_t after;

	if (names->sorted_count != names->entries.count)
		sort_entries(names);
	after = vector_count_up_to(&names->entries, symbol.start, offset);
	for (int searched = 0; after && searched < MAX_RANGES_SEARCHED; searched++) {
		const struct name_entry *entry = &names->entries.items[after - 1];
		bool holds = offset - entry->symbol.start < entry->symbol.size;

		if (holds && (!best || is_better(entry, best)))
			best = entry;
		after = holds ? after - 1 : entry->outer;
	}
	return best ? &best->symbol : NULL;
}

void name_table_free(struct name_table *table)
{
	vector_for_each(names, &table->modules)
		vector_free(&names->entries);
	vector_free(&table->modules);
	interner_free(&table->module_ids);
	interner_free(&table->texts);
}
