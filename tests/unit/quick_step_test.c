/* The kernel's quick frame step against the full one, over random rules and stacks. */
#include "bpf/unwind/quick_step.h"
#include "unit.h"

static int unwind_read(struct unwind_memory *memory, __u64 address, __u64 *value)
{
	return address % sizeof(*value) || !window_read(memory, address, value);
}

#include "bpf/unwind/step.h"

#define STACK_START 0x7f0000001000ULL

/* Mostly what a compiler would give. */
static int32_t random_offset(uint64_t *seed)
{
	static const int32_t units[] = { 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, -8, 4, 2048, 1 << 19 };

	return (int32_t)(next_random(seed) % 12) * units[next_random(seed) % ARRAY_LENGTH(units)];
}

static struct unwind_location random_location(uint64_t *seed)
{
	static const uint16_t kinds[] = { LOCATION_AT_CFA,     LOCATION_AT_CFA,    LOCATION_AT_CFA,
					  LOCATION_UNCHANGED,  LOCATION_UNCHANGED, LOCATION_UNKNOWN,
					  LOCATION_AT_REGISTER };

	return (struct unwind_location){ -random_offset(seed),
					 kinds[next_random(seed) % ARRAY_LENGTH(kinds)],
					 UNWIND_FP };
}

static struct unwind_rule random_rule(uint64_t *seed)
{
	static const uint8_t bases[] = { UNWIND_SP, UNWIND_SP, UNWIND_FP, UNWIND_SPARE_REGISTER };

	return (struct unwind_rule){
		.kind = next_random(seed) % 4 ? RULE_OFFSET : next_random(seed) % (RULE_VDSO + 1),
		.cfa_register = bases[next_random(seed) % ARRAY_LENGTH(bases)],
		.cfa_offset = random_offset(seed),
		.return_address = random_location(seed),
		.frame_pointer = random_location(seed),
		.spare = random_location(seed),
	};
}

static struct unwind_cursor random_cursor(uint64_t *seed)
{
	struct unwind_cursor cursor = { .pc = 1 + next_random(seed) % 8, .code_mask = ~0ULL >> 8 };

	for (size_t number = 0; number < UNWIND_REGISTER_COUNT; number++)
		cursor.registers[number] = STACK_START + random_offset(seed);
	cursor.known = next_random(seed) % 2 ? ~0U : (uint32_t)next_random(seed);
	cursor.after_call = next_random(seed) % 2;
	cursor.chained = next_random(seed) % 8 == 0;
	return cursor;
}

TEST(a_quick_step_gives_what_the_full_step_gives)
{
	struct unwind_memory stack = { .start = STACK_START, .length = 128 };
	uint64_t seed = 9;
	int taken = 0;

	for (int round = 0; round < 300000; round++) {
		struct unwind_rule rule = random_rule(&seed);
		struct unwind_cursor full = random_cursor(&seed);
		struct unwind_cursor cursor = full;
		union packed_rule packed = pack_rule(UNWIND_MAX_RULES - 1, &rule);
		struct quick_cursor quick;

		stack.words[round % 32] = next_random(&seed) % 8 | next_random(&seed) % 2 << 60;
		assert_int_equal(packed.number_and_kind / PACKED_KINDS, UNWIND_MAX_RULES - 1);
		if (quick_cursor_start(&quick, &cursor) &&
		    unwind_step_quickly(&quick, &cursor, packed, &stack)) {
			quick_cursor_finish(&quick, &cursor);
			assert_int_equal(unwind_step(&full, &rule, &stack), UNWIND_CONTINUE);
			taken++;
		}
		assert_memory_equal(&cursor, &full, sizeof(full));
	}
	assert_true(taken > 1000);
}
