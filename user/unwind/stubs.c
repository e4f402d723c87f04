#include "unwind/stubs.h"

#include "binary/plt.h"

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

static void add_entry_point(const struct stub_finder *finder)
{
	uint64_t start = finder->binary->header.e_entry;
	const struct symbol_range *symbol = symbol_table_find(finder->symbols, start);
	uint64_t end = start + MAX_ENTRY_BYTES;

	if (symbol && !symbol->size_guessed)
		end = symbol->start + symbol->size;
	stub_fill(finder, start, end, (struct unwind_rule){ .kind = RULE_ROOT }, true);
}

static void add_init_or_fini(const struct stub_finder *finder, const char *section_name,
			     int64_t dynamic_tag)
{
	GElf_Shdr section;

	if (!elf_file_section(finder->binary, section_name, &section))
		section.sh_addr = elf_file_dynamic(finder->binary, dynamic_tag);
	if (section.sh_addr)
		stubs_add_init_or_fini(finder, section.sh_addr);
}

void stubs_add_rules(const struct stub_finder *finder)
{
	GElf_Shdr section;

	add_init_or_fini(finder, ".init", DT_INIT);
	add_init_or_fini(finder, ".fini", DT_FINI);
	for (size_t index = 0; index < PLT_SECTION_COUNT; index++) {
		if (elf_file_section(finder->binary, plt_section_names[index], &section))
			stubs_add_plt(finder, section.sh_addr, section.sh_addr + section.sh_size);
	}
	stubs_add_architecture_rules(finder);
	if (elf_file_is_entered(finder->binary))
		add_entry_point(finder);
}
