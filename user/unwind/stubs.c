#include "unwind/stubs.h"

#include "base/text.h"
#include "binary/plt.h"

enum {
	/* The dynamic loader's entry code is the longest, at about 70 bytes. */
	MAX_ENTRY_BYTES = 128,
	MAX_MAKE_FIBER_BYTES = 256,
};

/* Its last byte is the first by which a fiber's root is looked up. */
#ifdef ARCH_X86_64
#define FIBER_RETURN "\x55\xff\xe3" /* push %rbp; jmp *%rbx */
#else
#define FIBER_RETURN "\xc0\x03\x5f\xd6" /* ret */
#endif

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

	if (symbol && (!symbol->size_guessed || symbol->size < MAX_ENTRY_BYTES))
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

/* boost.context's make_fcontext, and the copies in other libraries, keep a fiber's return address
 * in the code after their own return. */
static void add_fiber_roots(const struct stub_finder *finder)
{
	size_t found = 0;

	vector_for_each(symbol, &finder->symbols->ranges) {
		uint64_t end = symbol->start + MIN(symbol->size, MAX_MAKE_FIBER_BYTES);
		uint64_t after;

		if (!text_ends_with(symbol_name(finder->symbols, symbol), "make_fcontext") ||
		    ++found > MAX_STUBS_OF_A_KIND)
			continue;
		after = stub_find_code(finder, symbol->start, end, CODE(FIBER_RETURN));
		if (!after)
			continue;
		after += sizeof(FIBER_RETURN) - 2;
		unwind_table_override(
			finder->table, after, end,
			rule_set_add(finder->rules,
				     &(struct unwind_rule){ .kind = RULE_CONTEXT_ROOT }),
			false);
	}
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
	add_fiber_roots(finder);
	if (elf_file_is_entered(finder->binary))
		add_entry_point(finder);
}
