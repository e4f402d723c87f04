/* The frame step on stacks that are written out by hand. */
#include "unit.h"
#include "unwind/finish.h"

enum {
	STACK = 0x7000,
	/* Four functions of 0x100 bytes. */
	SAVES_FP = 0x1000,
	USES_FP = 0x1100,
	ROOT = 0x1200,
	NO_CFI = 0x1300,
	CODE_END = 0x1400,
};

struct world {
	struct rule_set rules;
	struct image image;
	struct mapping mapping;
};

static const struct mapping *find_code(void *context, uint64_t address)
{
	return address >= SAVES_FP && address < CODE_END ? &((struct world *)context)->mapping
							 : NULL;
}

static struct unwind_rule framed_by(uint8_t base, int32_t size)
{
	return (struct unwind_rule){
		.kind = RULE_OFFSET,
		.cfa_register = base,
		.cfa_offset = size,
		.return_address = { .kind = LOCATION_AT_CFA, .offset = -8 },
		.frame_pointer = { .kind = LOCATION_AT_CFA, .offset = -16 },
	};
}

static void assert_walk(uint64_t pc, uint64_t fp, const uint64_t *words, size_t word_count,
			enum unwind_status status, const uint64_t *frames, size_t frame_count)
{
	const struct unwind_rule rules[] = { framed_by(UNWIND_SP, 32),
					     framed_by(UNWIND_FP, 16),
					     { .kind = RULE_ROOT } };
	struct world world = { .mapping.image = &world.image };
	struct unwind_cursor cursor = { .pc = pc, .code_mask = UINT32_MAX, .known = ~0U };
	struct stack_copy copy = { 0 };
	struct user_stack stack = { 0 };

	unwind_table_append(&world.image.table, 0, UNWIND_RULE_NO_CFI, false);
	for (size_t index = 0; index < ARRAY_LENGTH(rules); index++)
		unwind_table_append(&world.image.table, SAVES_FP + index * 0x100,
				    rule_set_add(&world.rules, &rules[index]), true);
	unwind_table_append(&world.image.table, NO_CFI, UNWIND_RULE_NO_CFI, false);
	cursor.registers[UNWIND_SP] = STACK;
	cursor.registers[UNWIND_FP] = fp;
	cursor.stack_top = STACK + 0x1000;
	stack_copy_start(&copy, &cursor);
	stack_copy_add(&copy, STACK, words, word_count * sizeof(*words));
	finish_walk(&copy, &(struct code_source){ find_code, &world, &world.rules }, &stack);

	assert_int_equal(stack.status, status);
	assert_int_equal(stack.count, frame_count);
	assert_memory_equal(stack.frames, frames, frame_count * sizeof(*frames));
	stack_copy_free(&copy);
	unwind_table_free(&world.image.table);
	rule_set_free(&world.rules);
}

#define LIST(...) \
	(const uint64_t[]){ __VA_ARGS__ }, ARRAY_LENGTH(((const uint64_t[]){ __VA_ARGS__ }))

TEST(a_callers_frame_pointer_is_restored_from_its_callee)
{
	assert_walk(SAVES_FP, 99, LIST(0, 0, STACK + 40, USES_FP + 9, 0, 0, ROOT + 5), UNWIND_ROOT,
		    LIST(SAVES_FP, USES_FP + 8, ROOT + 4));
}

TEST(a_return_address_at_a_functions_end_belongs_to_that_function)
{
	assert_walk(SAVES_FP, 0, LIST(0, 0, 0, ROOT + 0x100), UNWIND_ROOT,
		    LIST(SAVES_FP, ROOT + 0xff));
}

TEST(a_signature_is_stripped_from_a_return_address)
{
	assert_walk(SAVES_FP, 0, LIST(0, 0, 0, 0x2aULL << 48 | (ROOT + 5)), UNWIND_ROOT,
		    LIST(SAVES_FP, ROOT + 4));
}

TEST(a_stack_that_runs_past_its_copy_is_cut)
{
	assert_walk(SAVES_FP, 0, LIST(0, 0, 0, SAVES_FP + 9, 0, 0, 0), UNWIND_NOT_COPIED,
		    LIST(SAVES_FP, SAVES_FP + 8));
}

TEST(an_address_outside_all_code_is_no_frame)
{
	assert_walk(SAVES_FP, 0, LIST(0, 0, 0, 0xdead0), UNWIND_UNMAPPED, LIST(SAVES_FP));
}

TEST(a_chain_of_frame_pointers_that_ends_in_zero_is_cut)
{
	assert_walk(NO_CFI, STACK, LIST(STACK + 16, NO_CFI + 9, 0, NO_CFI + 21), UNWIND_NO_CFI,
		    LIST(NO_CFI, NO_CFI + 8, NO_CFI + 20));
}

TEST(a_return_address_of_zero_within_the_threads_stack_is_no_root)
{
	assert_walk(SAVES_FP, 0, LIST(0, 0, 0, 0), UNWIND_UNMAPPED, LIST(SAVES_FP));
}

TEST(a_zero_that_was_never_a_frame_pointer_is_no_root)
{
	assert_walk(NO_CFI, 0, LIST(0, 0), UNWIND_NO_CFI, LIST(NO_CFI));
	assert_walk(NO_CFI, STACK, LIST(0, 0), UNWIND_NO_CFI, LIST(NO_CFI));
}

TEST(a_frame_pointer_that_points_at_itself_is_no_chain)
{
	assert_walk(NO_CFI, STACK, LIST(STACK, NO_CFI + 9), UNWIND_NO_CFI, LIST(NO_CFI));
}

TEST(a_mapping_replaces_what_it_overlaps_and_keeps_the_rest)
{
	struct image old = { 0 };
	struct image new = { 0 };
	struct address_space space = { 0 };

	assert_false(address_space_map(
		&space, (struct mapping){ .start = 100, .end = 400, .image = &old }, 1));
	assert_true(address_space_map(
		&space, (struct mapping){ .start = 200, .end = 300, .image = &new }, 7));
	assert_false(address_space_map(
		&space, (struct mapping){ .start = 200, .end = 300, .image = &new }, 8));
	assert_null(address_space_find(&space, 99));
	assert_ptr_equal(address_space_find(&space, 199)->image, &old);
	assert_int_equal(address_space_find(&space, 200)->first_generation, 7);
	assert_ptr_equal(address_space_find(&space, 299)->image, &new);
	assert_int_equal(address_space_find(&space, 300)->first_generation, 1);
	assert_null(address_space_find(&space, 400));
	assert_int_equal(old.references, 2);
	address_space_clear(&space);
	assert_int_equal(old.references + new.references, 0);
}
