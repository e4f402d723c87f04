/* libdw evaluates CFI by its own code, so it is the oracle for ours. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <inttypes.h>

#include "base/file.h"
#include "unit.h"
#include "unwind/cfi.h"
#include "unwind/image.h"

struct comparison {
	size_t rows;
	size_t unsupported;
};

static void compare_cfa(Dwarf_Frame *frame, const struct unwind_rule *rule)
{
	Dwarf_Op *operations;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
	if (operations[0].atom == DW_OP_bregx) {
		assert_int_equal(rule->cfa_register, operations[0].number);
		assert_int_equal(rule->cfa_offset, (int64_t)operations[0].number2);
	} else {
		assert_int_equal(rule->cfa_register, operations[0].atom - DW_OP_breg0);
		assert_int_equal(rule->cfa_offset, (int64_t)operations[0].number);
	}
	assert_int_equal(rule->kind == RULE_OFFSET, count == 1);
	assert_int_equal(rule->kind == RULE_INDIRECT,
			 count > 1 && operations[1].atom == DW_OP_deref);
	if (rule->kind == RULE_INDIRECT)
		assert_int_equal(rule->cfa_addend, count > 2 ? operations[2].number : 0);
}

static struct unwind_location libdw_location(Dwarf_Frame *frame, int number)
{
	Dwarf_Op memory[3];
	Dwarf_Op *operations;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, memory, &operations, &count), 0);
	if (!count)
		return (struct unwind_location){ .kind = operations ? LOCATION_UNKNOWN
								    : LOCATION_UNCHANGED };
	if (operations[0].atom == DW_OP_regx)
		return (struct unwind_location){ .kind = LOCATION_IN_REGISTER,
						 .base = operations[0].number };
	if (count == 1)
		return (struct unwind_location){ .kind = LOCATION_AT_CFA };
	if (count == 2 && operations[1].atom == DW_OP_plus_uconst)
		return (struct unwind_location){ .kind = LOCATION_AT_CFA,
						 .offset = (int32_t)operations[1].number };
	if (count == 2)
		return (struct unwind_location){ (int32_t)operations[1].number,
						 LOCATION_AT_REGISTER,
						 operations[1].atom - DW_OP_breg0 };
	return (struct unwind_location){ .kind = LOCATION_UNKNOWN };
}

static void compare_location(Dwarf_Frame *frame, int number, struct unwind_location ours,
			     uint64_t address)
{
	struct unwind_location theirs = libdw_location(frame, number);

	if (ours.kind == LOCATION_IN_REGISTER && ours.base == number)
		ours = (struct unwind_location){ .kind = LOCATION_UNCHANGED };
	/* Where the CFI is silent, libdw's table of defaults calls some callee-saved registers
	 * lost. */
	if (ours.kind == LOCATION_UNCHANGED && theirs.kind == LOCATION_UNKNOWN)
		return;
	if (memcmp(&ours, &theirs, sizeof(ours)) != 0)
		fail_msg("register %d at %#" PRIx64 ": kind %d offset %d, but libdw has %d and %d",
			 number, address, ours.kind, ours.offset, theirs.kind, theirs.offset);
}

static void compare_at(Dwarf_CFI *cfi, uint64_t address, const struct unwind_rule *rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	bool is_signal_frame;
	int return_register;

	assert_int_equal(dwarf_cfi_addrframe(cfi, address, &frame) != 0,
			 rule->kind == RULE_FRAME_POINTER);
	if (!frame || rule->kind == RULE_UNSUPPORTED)
		return;
	return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	if (rule->kind == RULE_SIGNAL) {
		assert_true(is_signal_frame);
	} else if (rule->kind == RULE_ROOT) {
		assert_int_equal(libdw_location(frame, return_register).kind, LOCATION_UNKNOWN);
	} else {
		compare_cfa(frame, rule);
		compare_location(frame, return_register, rule->return_address, address);
		compare_location(frame, UNWIND_FP, rule->frame_pointer, address);
		compare_location(frame, UNWIND_SPARE_REGISTER, rule->spare, address);
	}
}

/* At each row's first, middle and last address, so that a missing row shows too. */
static struct comparison compare_library(const char *name)
{
	AUTO_CLOSE int fd = open(system_library(name), O_RDONLY | O_CLOEXEC);
	AUTO_ELF struct elf_file file = { 0 };
	struct comparison comparison = { 0 };
	struct unwind_table table = { 0 };
	struct rule_set rules = { 0 };
	Dwarf_CFI *cfi;

	assert_true(elf_file_open(&file, fd));
	cfi_build_table(&table, &rules, &file, NULL);
	assert_int_equal(table.malformed_entries, 0);
	cfi = dwarf_getcfi_elf(file.elf);
	for (; comparison.rows + 1 < table.rows.count; comparison.rows++) {
		const struct unwind_row *row = &table.rows.items[comparison.rows];
		const struct unwind_rule *rule = rule_set_get(&rules, unwind_row_rule(row));

		compare_at(cfi, table.base + row[0].pc, rule);
		compare_at(cfi, table.base + (row[0].pc + row[1].pc) / 2, rule);
		compare_at(cfi, table.base + row[1].pc - 1, rule);
		comparison.unsupported += rule->kind == RULE_UNSUPPORTED;
	}
	dwarf_cfi_end(cfi);
	unwind_table_free(&table);
	rule_set_free(&rules);
	return comparison;
}

TEST(every_row_of_the_system_libraries_agrees_with_libdw)
{
	static const char *const libraries[] = { LIBC_SO,          LD_SO,
						 LIBM_SO,          "libstdc++.so.6",
						 "libcrypto.so.3", "libzstd.so.1" };

	for (size_t index = 0; index < ARRAY_LENGTH(libraries); index++) {
		struct comparison comparison = compare_library(libraries[index]);

		assert_true(comparison.rows > 1000);
		assert_true(comparison.unsupported * 500 < comparison.rows);
	}
}

static void assert_well_formed(const struct image *image, const struct rule_set *rules)
{
	const struct symbol_range *ranges = image->symbols.ranges.items;
	const struct unwind_row *rows = image->table.rows.items;

	for (size_t index = 0; index < image->table.rows.count; index++) {
		struct image_function function;
		uint64_t address = image->table.base + rows[index].pc;

		assert_true(index ? rows[index].pc > rows[index - 1].pc : rows[index].pc == 0);
		assert_true(unwind_row_rule(&rows[index]) < rule_set_count(rules));
		if (image_find_function(image, address, &function))
			assert_true(function.start <= address && address < function.end);
	}
	if (image->table.rows.count)
		assert_int_equal(vector_last(&image->table.rows)->value, UNWIND_RULE_NO_CFI);
	for (size_t index = 1; index < image->symbols.ranges.count; index++)
		assert_true(ranges[index - 1].start + ranges[index - 1].size <=
			    ranges[index].start);
}

TEST(a_garbled_elf_file_still_gives_well_formed_tables)
{
	AUTO_BUFFER struct buffer original = { 0 };
	uint64_t seed = 4;
	size_t rows = 0;

	assert_int_equal(file_read_path(system_library("libcmocka.so.0"), &original), 0);
	for (int round = 0; round < 400; round++) {
		AUTO_BUFFER struct buffer garbled = { 0 };
		struct rule_set rules = { 0 };
		struct image *image;

		buffer_append(&garbled, original.items, original.count);
		for (int change = 0; change < 60; change++) {
			/* The headers at both ends get more than their share. */
			size_t reach = change % 10 ? garbled.count : 1500;
			size_t offset = next_random(&seed) % reach;

			garbled.items[change % 20 ? garbled.count - 1 - offset : offset] =
				next_random(&seed);
		}
		image = image_new("/garbled", file_holding(garbled.items, garbled.count), 1);
		image_load(image, &rules, -1);
		assert_well_formed(image, &rules);
		rows += image->table.rows.count;
		image_free(image);
		rule_set_free(&rules);
	}
	assert_true(rows > 10000);
}
