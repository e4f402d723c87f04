#include "tracy/addresses.h"

enum {
	FIRST_ADDRESS = 0x10000,
	/* Tracy keeps a function's size in 24 bits. */
	MAX_FUNCTION_BYTES = (1 << 24) - 1,
	/* These keep the table within about 100 MB. */
	MAX_FUNCTIONS = 200000,
	MAX_ENTRIES = 1000000,
};

/* Tracy colours these as the kernel's. */
#define KERNEL_ADDRESS_BITS 0xffff800000000000ULL

struct address_entry {
	uint32_t function;
	uint32_t first_level;
	uint32_t level_count;
};

/* What makes two functions the same. */
struct function_key {
	uint64_t start;
	uint32_t bytes;
	uint32_t name;
	uint32_t image;
	struct module_id module;
};

/* Returns its index. `function` has its start address as the offset. */
static uint32_t add_function(struct address_table *table, struct code_location function,
			     bool is_kernel)
{
	struct function_key key;
	uint32_t number;

	memset(&key, 0, sizeof(key));
	key.start = function.offset;
	key.bytes = function.function_bytes;
	key.name = interner_add_text(&table->texts, function.function);
	key.image = interner_add_text(&table->texts, function.image);
	key.module = function.module;
	number = interner_add(&table->function_keys, &key, sizeof(key));
	if (number > table->functions.count) {
		function.function = interner_bytes(&table->texts, key.name);
		function.image = interner_bytes(&table->texts, key.image);
		function.function_address = (FIRST_ADDRESS + table->next_address) |
					    (is_kernel ? KERNEL_ADDRESS_BITS : 0);
		table->next_address += function.function_bytes;
		vector_push(&table->functions, function);
	}
	return number - 1;
}

/* Returns whether the address is new. */
static bool add_entry(struct address_table *table, uint32_t function, uint64_t address)
{
	if (hash_map_get(&table->entry_numbers, address))
		return false;
	vector_push(&table->entries, (struct address_entry){ function, table->levels.count, 0 });
	hash_map_set(&table->entry_numbers, address, table->entries.count);
	return true;
}

static uint64_t add_label(struct address_table *table, const char *label)
{
	struct code_location location = { .image = "", .function = label, .function_bytes = 1 };
	uint32_t function = add_function(table, location, false);
	uint64_t address = table->functions.items[function].function_address;

	add_entry(table, function, address);
	return address;
}

/* They are stored innermost first. */
static void add_levels(struct address_table *table, const struct catalog *catalog, uint32_t stack)
{
	for (bool inlined = true; inlined && !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);
		struct source_level level = {
			interner_keep_text(&table->texts, frame_name(catalog, frame)),
			interner_keep_text(&table->texts, frame->file ? frame->file : ""),
			frame->line
		};

		inlined = frame->inlined;
		vector_push(&table->levels, level);
		vector_last(&table->entries)->level_count++;
	}
}

static uint64_t add_frame(struct address_table *table, const struct catalog *catalog,
			  uint32_t stack)
{
	const struct frame *leaf = stack_leaf(catalog, stack);
	const struct frame *frame = stack_leaf(catalog, stack_outside_inlines(catalog, stack));
	const struct module *module = &catalog->modules.items[frame->module];
	const struct symbol *symbol = &catalog->symbols.items[frame->symbol];
	bool is_inside = frame->offset - symbol->start < MIN(symbol->size, MAX_FUNCTION_BYTES);
	struct code_location location = {
		.image = module->path,
		.function = frame_name(catalog, frame),
		.function_bytes = is_inside ? MIN(symbol->size, MAX_FUNCTION_BYTES) : 1,
		.is_in_elf_file = module->kind == MODULE_ELF,
		.module = module->id,
		.offset = is_inside ? symbol->start : frame->offset,
	};
	uint32_t function = add_function(table, location, module->kind == MODULE_KERNEL);
	uint64_t address =
		table->functions.items[function].function_address + frame->offset - location.offset;

	if (add_entry(table, function, address) && (leaf->file || leaf != frame))
		add_levels(table, catalog, stack);
	return address;
}

uint64_t address_table_add(struct address_table *table, const struct catalog *catalog,
			   uint32_t stack)
{
	uint64_t address;

	pthread_mutex_lock(&table->lock);
	table->overflowed |=
		table->functions.count >= MAX_FUNCTIONS || table->entries.count >= MAX_ENTRIES;
	address = table->overflowed ? add_label(table, "[too many functions]")
				    : add_frame(table, catalog, stack);
	pthread_mutex_unlock(&table->lock);
	return address;
}

uint64_t address_table_add_label(struct address_table *table, const char *label)
{
	uint64_t address;

	pthread_mutex_lock(&table->lock);
	address = add_label(table, label);
	pthread_mutex_unlock(&table->lock);
	return address;
}

bool address_table_find(struct address_table *table, uint64_t address,
			struct code_location *location, struct source *source)
{
	uint64_t number;

	pthread_mutex_lock(&table->lock);
	number = hash_map_get(&table->entry_numbers, address);
	source->levels.count = 0;
	if (number) {
		const struct address_entry *known = &table->entries.items[number - 1];

		*location = table->functions.items[known->function];
		location->offset += address - location->function_address;
		for (uint32_t level = known->level_count; level--;)
			vector_push(&source->levels,
				    table->levels.items[known->first_level + level]);
	}
	pthread_mutex_unlock(&table->lock);
	return number;
}

void address_table_free(struct address_table *table)
{
	interner_free(&table->texts);
	interner_free(&table->function_keys);
	vector_free(&table->functions);
	hash_map_free(&table->entry_numbers);
	vector_free(&table->entries);
	vector_free(&table->levels);
}
