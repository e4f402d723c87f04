/* All that the recorder does with a mapped file: its symbols, PLT, MiniDebugInfo, CFI and stubs,
 * and walks by the rules that those give. */
#include <fcntl.h>

#include "base/file.h"
#include "binary/debug_file.h"
#include "tests/fuzz/fuzz.h"
#include "unwind/finish.h"

enum {
	MAX_ADDRESSES = 100,
	STACK_ADDRESS = 0x7000,
	STACK_WORDS = 64,
};

static void check_table(const struct unwind_table *table, const struct rule_set *rules)
{
	vector_for_each(row, &table->rows) {
		assert(row == table->rows.items ? !row->pc : row->pc > row[-1].pc);
		assert(row->pc != UNWIND_ROW_PC_END &&
		       unwind_row_rule(row) < rule_set_count(rules));
	}
	assert(!table->rows.count || vector_last(&table->rows)->value == UNWIND_RULE_NO_CFI);
}

static void check_symbols(const struct symbol_table *symbols)
{
	vector_for_each(range, &symbols->ranges) {
		assert(range == symbols->ranges.items ||
		       range->start - range[-1].start >= range[-1].size);
		assert(symbol_table_find(symbols, range->start) == range);
		assert(*symbol_name(symbols, range));
	}
}

static const struct mapping *find_mapping(void *mapping, uint64_t address)
{
	return address < UINT32_MAX ? mapping : NULL;
}

/* The stack holds addresses of code and of itself in turn, so that walks get somewhere. */
static void walk_from(struct image *image, const struct rule_set *rules, uint64_t address)
{
	struct mapping mapping = { .end = UINT64_MAX, .image = image };
	struct code_source code = { find_mapping, &mapping, rules };
	struct unwind_cursor cursor = { .pc = address, .code_mask = UINT64_MAX, .known = ~0U };
	static struct user_stack stack;
	struct stack_copy copy = { 0 };
	uint64_t words[STACK_WORDS];

	for (size_t index = 0; index < UNWIND_REGISTER_COUNT; index++)
		cursor.registers[index] = STACK_ADDRESS;
	for (size_t index = 0; index < STACK_WORDS; index++)
		words[index] = index % 2 ? address + index : STACK_ADDRESS + (index + 2) * 8;
	stack_copy_start(&copy, &cursor);
	stack_copy_add(&copy, STACK_ADDRESS, words, sizeof(words));
	/* Near the limit, which a walk in circles then meets soon. */
	stack.count = UNWIND_MAX_FRAMES - 8;
	finish_walk(&copy, &code, &stack);
	assert(stack.status != UNWIND_CONTINUE && stack.count <= UNWIND_MAX_FRAMES);
	stack_copy_free(&copy);
}

static void look_at(struct image *image, const struct rule_set *rules, uint64_t address)
{
	struct image_function function;

	if (image_find_function(image, address, &function))
		assert(function.start <= address && address < function.end);
	walk_from(image, rules, address);
}

static void check_function(void *context, const struct function_symbol *symbol)
{
	(void)context;
	assert(*symbol->name);
}

static void read_links(int fd)
{
	AUTO_ELF struct elf_file file = { 0 };

	if (!elf_file_open(&file, fd))
		return;
	symbols_for_each_function(&file, NULL, check_function, NULL);
	debug_file_has_dwarf(&file);
	debug_file_is_compressed(&file);
	debug_file_shared_id(&file);
}

void fuzz_one(struct slice input)
{
	AUTO_CLOSE int fd = fuzz_file(input);
	struct image *image = image_new("/nonexistent/program", fcntl(fd, F_DUPFD_CLOEXEC, 0), 1);
	const struct unwind_table *table = &image->table;
	struct rule_set rules = { 0 };

	image_load(image, &rules, -1);
	check_table(table, &rules);
	check_symbols(&image->symbols);
	image_address_of_offset(image, 0, input.left);
	image_code_end(image);
	for (size_t row = 0; row < MIN(table->rows.count, MAX_ADDRESSES); row++)
		look_at(image, &rules, table->base + table->rows.items[row].pc);
	for (size_t range = 0; range < MIN(image->symbols.ranges.count, MAX_ADDRESSES); range++)
		look_at(image, &rules, image->symbols.ranges.items[range].start + 1);
	image_free(image);
	rule_set_free(&rules);
	read_links(fd);
}
