/* Every instruction is one word, and a mask tells each kind, so no disassembler is needed. */
#include "script/uprobes/instruction.h"

#ifdef ARCH_ARM64

#define IS(word, mask, pattern) (((word) & (mask)) == (pattern))

/* The signed count of words in `width` bits from bit `low`, in bytes. */
static int64_t distance_in(uint32_t word, unsigned int low, unsigned int width)
{
	return (int64_t)((int32_t)(word << (32 - low - width)) >> (32 - width)) * 4;
}

static int16_t register_offset(unsigned int number)
{
	return (int16_t)((number & 31) * sizeof(uint64_t));
}

static bool is_exclusive(uint32_t word)
{
	return IS(word, 0x3f800000, 0x08000000) && !IS(word, 0x80200000, 0x00200000);
}

/* nop, and the pointer authentication and BTI hints. */
static bool is_steppable_hint(uint32_t word)
{
	unsigned int hint = word >> 5 & 0x7f;

	return !hint || hint == 7 || (hint & 0x79) == 8 || hint >> 3 == 3 || (hint & 0x79) == 32;
}

static bool can_probe(uint32_t word)
{
	if (IS(word, 0xfffff01f, 0xd503201f))
		return is_steppable_hint(word);
	/* br, blr and ret, unless they authenticate. */
	if (IS(word, 0xfe000000, 0xd6000000))
		return IS(word, 0xff9ffc1f, 0xd61f0000);
	/* An exception, msr, a literal's load, a memory copy, and the exclusives. */
	return !IS(word, 0xff000000, 0xd4000000) && !IS(word, 0xfff8f01f, 0xd500401f) &&
	       !IS(word, 0xfff00000, 0xd5100000) && !IS(word, 0x3b000000, 0x18000000) &&
	       !IS(word, 0x3b200c00, 0x19000400) && !IS(word, 0x3f800000, 0x08000000);
}

bool instruction_can_probe(struct slice code)
{
	return code.left >= 4 && can_probe(slice_fixed(&code, 4));
}

static uint32_t flags_that_satisfy(unsigned int condition)
{
	uint32_t taken = 0;

	for (unsigned int index = 0; index < 32; index++) {
		bool overflow = index & 1, carry = index & 2, zero = index & 4,
		     negative = index & 8;
		bool at_least = negative == overflow;
		bool holds[] = { zero,           carry,    negative,          overflow,
				 carry && !zero, at_least, at_least && !zero, true };

		taken |= (uint32_t)(condition == 15 || holds[condition >> 1] != (condition & 1))
			 << index;
	}
	return taken;
}

static void aim(struct instruction *instruction, enum instruction_kind kind, int64_t distance)
{
	instruction->kind = kind;
	instruction->target = instruction->address + distance;
	instruction->jump = jump_by(distance);
}

/* cbz, cbnz, tbz and tbnz. */
static void aim_by_register(struct instruction *instruction, uint32_t word)
{
	struct jump *jump = &instruction->jump;
	bool tests_bit = word >> 25 & 1;

	aim(instruction, INSTRUCTION_JUMP, distance_in(word, 5, tests_bit ? 14 : 19));
	jump->tested = register_offset(word);
	jump->is_taken_if_zero = !(word >> 24 & 1);
	jump->tested_bits = word >> 31 ? UINT64_MAX : UINT32_MAX;
	if (tests_bit)
		jump->tested_bits = 1ULL << (word >> 31 << 5 | (word >> 19 & 31));
}

static void classify(struct instruction *instruction, uint32_t word)
{
	if (IS(word, 0x7c000000, 0x14000000)) {
		aim(instruction, word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP,
		    distance_in(word, 0, 26));
	} else if (IS(word, 0xff000000, 0x54000000)) {
		aim(instruction, INSTRUCTION_JUMP, distance_in(word, 5, 19));
		instruction->jump.taken_flags = flags_that_satisfy(word & 15);
	} else if (IS(word, 0x7c000000, 0x34000000)) {
		aim_by_register(instruction, word);
	} else if (IS(word, 0xfeff0000, 0xd61f0000)) {
		instruction->kind = INSTRUCTION_JUMP;
		instruction->jump = jump_by(0);
		instruction->jump.target.base = register_offset(word >> 5);
	} else if (IS(word, 0xfeff0000, 0xd63f0000)) {
		instruction->kind = INSTRUCTION_CALL;
	} else if (IS(word, 0xffff0000, 0xd65f0000)) {
		instruction->kind = INSTRUCTION_RETURN;
	} else if (IS(word, 0xffe0001f, 0xd4200000) || !(word >> 16)) {
		instruction->kind = INSTRUCTION_TRAP;
	} else if (word == 0xd503201f) {
		instruction->kind = INSTRUCTION_NOP;
	} else if (IS(word, 0x9f000000, 0x10000000)) {
		instruction->reference =
			instruction->address + distance_in(word, 5, 19) + (word >> 29 & 3);
	} else if (IS(word, 0x3b000000, 0x18000000)) {
		aim(instruction, INSTRUCTION_LOAD_LITERAL, distance_in(word, 5, 19));
		instruction->literal_bytes =
			word >> 30 == 2 && word >> 26 & 1 ? 16 : 4 << (word >> 30 & 1);
	} else if (is_exclusive(word)) {
		instruction->kind =
			word >> 22 & 1 ? INSTRUCTION_LOAD_EXCLUSIVE : INSTRUCTION_STORE_EXCLUSIVE;
	}
}

int instruction_decoder_open(struct error *err)
{
	(void)err;
	return 0;
}

bool instruction_decode(struct slice code, uint64_t address, struct instruction *instruction)
{
	uint32_t word = slice_fixed(&code, 4);

	*instruction = (struct instruction){ address, 4, .can_probe = can_probe(word) };
	classify(instruction, word);
	return !code.failed && address % 4 == 0;
}

/* adrp, and the first add to its register. */
uint64_t instruction_address_taken(struct slice code, uint64_t address)
{
	uint32_t adrp = slice_fixed(&code, 4);
	int64_t pages = distance_in(adrp, 5, 19) + (adrp >> 29 & 3);

	while (IS(adrp, 0x9f000000, 0x90000000) && address % 4 == 0 && code.left) {
		uint32_t add = slice_fixed(&code, 4);

		if (IS(add, 0xffc003e0, 0x91000000 | (adrp & 31) << 5))
			return (address & ~0xfffULL) + pages * 4096 + (add >> 10 & 0xfff);
	}
	return 0;
}

int64_t instruction_call_distance(struct slice code)
{
	uint32_t word = slice_fixed(&code, 4);

	return IS(word, 0xfc000000, 0x94000000) ? distance_in(word, 0, 26) : 0;
}

#endif
