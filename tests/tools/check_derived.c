/* Holds rows derived from instructions to a library's real CFI.
 *
 * usage: check-derived FILE [-v]
 *
 * Prints how many bytes of code have plain CFI, how many of those got a derived rule, and how many
 * of those rules find the return address elsewhere. With -v, it first lists where. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "unwind/cfi.h"
#include "unwind/derive.h"

/* CFI may change between the two registers an instruction sooner or later. */
static bool can_compare(const struct unwind_rule *real, const struct unwind_rule *derived)
{
	return derived->kind == RULE_OFFSET && derived->cfa_register == real->cfa_register;
}

int main(int argc, char **argv)
{
	struct unwind_table real = { 0 };
	struct unwind_table derived = { 0 };
	struct symbol_table symbols = { 0 };
	struct rule_set rules = { 0 };
	AUTO_ELF struct elf_file file = { 0 };
	uint64_t plain = 0, covered = 0, wrong = 0;
	uint64_t last_wrong = 0;
	GElf_Shdr text;

	if (argc < 2 || !elf_file_open(&file, open(argv[1], O_RDONLY)) ||
	    !elf_file_section(&file, ".text", &text))
		return EXIT_FAILURE;
	symbol_table_load(&symbols, &file, NULL);
	cfi_build_table(&real, &rules, &file, NULL);
	derived.base = real.base;
	unwind_table_append(&derived, derived.base, UNWIND_RULE_NO_CFI, false);
	derive_rows(&(struct stub_finder){ &derived, &rules, &file, &symbols });
	for (uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size; address++) {
		const struct unwind_rule *left =
			rule_set_get(&rules, unwind_table_rule(&real, address));
		const struct unwind_rule *right =
			rule_set_get(&rules, unwind_table_rule(&derived, address));

		if (left->kind != RULE_OFFSET)
			continue;
		plain++;
		covered += right->kind == RULE_OFFSET;
		if (!can_compare(left, right) || left->cfa_offset == right->cfa_offset)
			continue;
		if (argc > 2 && address != last_wrong + 1)
			printf("%" PRIx64 ": CFI %d, derived %d\n", address, left->cfa_offset,
			       right->cfa_offset);
		last_wrong = address;
		wrong++;
	}
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", plain, covered, wrong);
	return EXIT_SUCCESS;
}
