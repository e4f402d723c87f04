#include "unwind/stubs.h"

enum {
	/* The dynamic loader's entry code is the longest, at about 70 bytes. */
	MAX_ENTRY_BYTES = 128,
};

void stub_fill(const struct stub_finder *finder, uint64_t start, uint64_t end,
	       struct unwind_rule rule, bool function_start)
{
	unwind_table_fill_gap(finder->table, start, end, rule_set_add(finder->rules, &rule),
			      function_start);
}

bool stub_code_is(const struct stub_finder *finder, uint64_t address, const void *bytes,
		  size_t length)
{
	return stub_find_code(finder, address, address + length, bytes, length) != 0;
}

uint64_t stub_find_code(const struct stub_finder *finder, uint64_t start, uint64_t end,
			const void *bytes, size_t length)
{
	AUTO_BUFFER struct buffer code = { 0 };
	const uint8_t *found;

	elf_file_read(finder->binary, start, end - start, &code);
	found = code.count ? memmem(code.items, code.count, bytes, length) : NULL;
	return found ? start + (found - code.items) : 0;
}

/* Going down, the rows that a visit inserts never move those still to come. */
void stubs_for_each_gap(const struct stub_finder *finder,
			void (*visit)(const struct stub_finder *, const struct code_gap *))
{
	const struct unwind_table *table = finder->table;

	for (size_t index = table->rows.count; index--;) {
		struct code_gap whole = { .start = table->base + table->rows.items[index].pc,
					  .end = UINT64_MAX };

		if (table->rows.items[index].value != UNWIND_RULE_NO_CFI)
			continue;
		if (index + 1 < table->rows.count) {
			whole.end = table->base + table->rows.items[index + 1].pc;
			whole.next_rule = rule_set_get(
				finder->rules, unwind_row_rule(&table->rows.items[index + 1]));
		}
		vector_for_each(segment, &finder->binary->segments) {
			struct code_gap gap = whole;

			if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
				continue;
			gap.start = GREATER(gap.start, segment->p_vaddr);
			gap.end = LESSER(gap.end, segment->p_vaddr + segment->p_filesz);
			if (gap.start < gap.end)
				visit(finder, &gap);
		}
	}
}

static void add_entry_point(const struct stub_finder *finder)
{
	uint64_t start = finder->binary->header.e_entry;
	const struct symbol_range *symbol = symbol_table_find(finder->symbols, start);
	uint64_t end = start + MAX_ENTRY_BYTES;

	if (symbol && !symbol->size_guessed)
		end = symbol->start + symbol->size;
	stub_fill(finder, start, end, (struct unwind_rule){ .kind = RULE_ROOT }, true);
}

void stubs_add_rules(const struct stub_finder *finder)
{
	stubs_add_architecture_rules(finder);
	if (elf_file_is_entered(finder->binary))
		add_entry_point(finder);
}
