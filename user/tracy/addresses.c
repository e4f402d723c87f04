#include "tracy/addresses.h"

enum {
	FIRST_ADDRESS = 0x10000,
	/* Tracy keeps a function's size in 24 bits. */
	MAX_FUNCTION_BYTES = (1 << 24) - 1,
	/* These keep the book within about 100 MB. */
	MAX_FUNCTIONS = 200000,
	MAX_PLACES = 1000000,
};

/* Tracy colours these as the kernel's. */
#define KERNEL_ADDRESS_BITS 0xffff800000000000ULL

struct book_place {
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

/* Returns its index. `function` has its own start as the offset. */
static uint32_t add_function(struct address_book *book, struct code_location function,
			     bool is_kernel)
{
	struct function_key key;
	uint32_t number;

	memset(&key, 0, sizeof(key));
	key.start = function.offset;
	key.bytes = function.function_bytes;
	key.name = interner_add_text(&book->texts, function.function);
	key.image = interner_add_text(&book->texts, function.image);
	key.module = function.module;
	number = interner_add(&book->function_keys, &key, sizeof(key));
	if (number > book->functions.count) {
		function.function = interner_bytes(&book->texts, key.name);
		function.image = interner_bytes(&book->texts, key.image);
		function.function_address = (FIRST_ADDRESS + book->next_address) |
					    (is_kernel ? KERNEL_ADDRESS_BITS : 0);
		book->next_address += function.function_bytes;
		vector_push(&book->functions, function);
	}
	return number - 1;
}

/* Returns whether the place is new. */
static bool add_place(struct address_book *book, uint32_t function, uint64_t address)
{
	if (hash_map_get(&book->place_numbers, address))
		return false;
	vector_push(&book->places, (struct book_place){ function, book->levels.count, 0 });
	hash_map_set(&book->place_numbers, address, book->places.count);
	return true;
}

static uint64_t add_label(struct address_book *book, const char *label)
{
	struct code_location place = { .image = "", .function = label, .function_bytes = 1 };
	uint32_t function = add_function(book, place, false);
	uint64_t address = book->functions.items[function].function_address;

	add_place(book, function, address);
	return address;
}

/* They are stored innermost first. */
static void add_levels(struct address_book *book, const struct catalog *catalog, uint32_t stack)
{
	for (bool inlined = true; inlined && !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);
		struct source_level level = {
			interner_keep_text(&book->texts, frame_name(catalog, frame)),
			interner_keep_text(&book->texts, frame->file ? frame->file : ""),
			frame->line
		};

		inlined = frame->inlined;
		vector_push(&book->levels, level);
		vector_last(&book->places)->level_count++;
	}
}

static uint64_t add_frame(struct address_book *book, const struct catalog *catalog, uint32_t stack)
{
	const struct frame *leaf = stack_leaf(catalog, stack);
	const struct frame *frame = stack_leaf(catalog, stack_outside_inlines(catalog, stack));
	const struct module *module = &catalog->modules.items[frame->module];
	const struct symbol *symbol = &catalog->symbols.items[frame->symbol];
	bool is_inside = frame->offset - symbol->start < MIN(symbol->size, MAX_FUNCTION_BYTES);
	struct code_location place = {
		.image = module->path,
		.function = frame_name(catalog, frame),
		.function_bytes = is_inside ? MIN(symbol->size, MAX_FUNCTION_BYTES) : 1,
		.is_in_elf_file = module->kind == MODULE_ELF,
		.module = module->id,
		.offset = is_inside ? symbol->start : frame->offset,
	};
	uint32_t function = add_function(book, place, module->kind == MODULE_KERNEL);
	uint64_t address =
		book->functions.items[function].function_address + frame->offset - place.offset;

	if (add_place(book, function, address) && (leaf->file || leaf != frame))
		add_levels(book, catalog, stack);
	return address;
}

uint64_t address_book_add(struct address_book *book, const struct catalog *catalog, uint32_t stack)
{
	uint64_t address;

	pthread_mutex_lock(&book->lock);
	book->overflowed |=
		book->functions.count >= MAX_FUNCTIONS || book->places.count >= MAX_PLACES;
	address = book->overflowed ? add_label(book, "[too many functions]")
				   : add_frame(book, catalog, stack);
	pthread_mutex_unlock(&book->lock);
	return address;
}

uint64_t address_book_add_label(struct address_book *book, const char *label)
{
	uint64_t address;

	pthread_mutex_lock(&book->lock);
	address = add_label(book, label);
	pthread_mutex_unlock(&book->lock);
	return address;
}

bool address_book_find(struct address_book *book, uint64_t address, struct code_location *place,
		       struct source *source)
{
	uint64_t number;

	pthread_mutex_lock(&book->lock);
	number = hash_map_get(&book->place_numbers, address);
	source->levels.count = 0;
	if (number) {
		const struct book_place *known = &book->places.items[number - 1];

		*place = book->functions.items[known->function];
		place->offset += address - place->function_address;
		for (uint32_t level = known->level_count; level--;)
			vector_push(&source->levels,
				    book->levels.items[known->first_level + level]);
	}
	pthread_mutex_unlock(&book->lock);
	return number;
}

void address_book_free(struct address_book *book)
{
	interner_free(&book->texts);
	interner_free(&book->function_keys);
	vector_free(&book->functions);
	hash_map_free(&book->place_numbers);
	vector_free(&book->places);
	vector_free(&book->levels);
}
