#include "unwind/frame_state.h"

#ifdef ARCH_ARM64

enum {
	INSTRUCTION_BYTES = 4,
	/* How a load or a store moves its base register. */
	INDEX_AFTER = 1,
	INDEX_BEFORE = 3,
};

static uint32_t bits(uint32_t word, unsigned int lowest, unsigned int count)
{
	return word >> lowest & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t word, unsigned int lowest, unsigned int count)
{
	return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

static enum saved_register saved_as(uint32_t number)
{
	if (number == UNWIND_LINK_REGISTER)
		return SAVED_RETURN_ADDRESS;
	if (number == UNWIND_FP)
		return SAVED_FP;
	return number == UNWIND_SPARE_REGISTER ? SAVED_SPARE : SAVED_COUNT;
}

/* A load or a store of one register or a pair, at the stack pointer. */
static void transfer(struct frame_state *state, uint32_t word, bool is_pair, uint32_t indexing,
		     int32_t offset)
{
	bool is_general = !bits(word, 26, 1) && bits(word, 30, 2) == (is_pair ? 2 : 3);
	const uint32_t numbers[] = { bits(word, 0, 5), bits(word, 10, 5) };
	int32_t at = indexing == INDEX_AFTER || indexing == INDEX_BEFORE ? 0 : offset;

	if (indexing == INDEX_BEFORE)
		frame_grow(state, -offset);
	for (int index = 0; is_general && index <= is_pair; index++) {
		if (bits(word, 22, is_pair ? 1 : 2))
			frame_load(state, saved_as(numbers[index]), at + index * 8);
		else
			frame_store(state, saved_as(numbers[index]), at + index * 8);
	}
	if (indexing == INDEX_AFTER)
		frame_grow(state, -offset);
}

static void execute_at_sp(struct frame_state *state, uint32_t word)
{
	uint32_t size = bits(word, 30, 2);

	if ((word & 0x3a000000) == 0x28000000)
		transfer(state, word, true, bits(word, 23, 2),
			 signed_bits(word, 15, 7) * (4 << (bits(word, 26, 1) ? size : size / 2)));
	else if ((word & 0x3b200000) == 0x38000000)
		transfer(state, word, false, bits(word, 10, 2), signed_bits(word, 12, 9));
	else if ((word & 0x3b000000) == 0x39000000)
		transfer(state, word, false, 0, (int32_t)bits(word, 10, 12) << size);
	/* Vectors of structures, with an index afterwards. */
	else if ((word & 0xbe800000) == 0x0c800000)
		state->has_lost_depth = true;
}

static void execute_data(struct frame_state *state, uint32_t word)
{
	uint32_t to = bits(word, 0, 5);
	uint32_t from = bits(word, 5, 5);

	/* add and sub of a constant, which are also the moves of the stack pointer */
	if ((word & 0xbf800000) == 0x91000000) {
		int32_t amount = (int32_t)bits(word, 10, 12) << (12 * bits(word, 22, 1));
		int32_t offset = bits(word, 30, 1) ? -amount : amount;

		if (to == UNWIND_FP && from == UNWIND_SP)
			frame_set_fp(state, offset);
		else if (to == UNWIND_SP && from == UNWIND_SP)
			frame_grow(state, -offset);
		else if (to == UNWIND_SP && from == UNWIND_FP)
			frame_reset_sp(state, offset);
		else
			state->has_lost_depth |= to == UNWIND_SP;
	} else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000 ||
		   (word & 0xffe0f800) == 0x04205000) {
		/* add and sub of a register, and with a constant, and addvl */
		state->has_lost_depth |= to == UNWIND_SP;
	} else if (from == UNWIND_SP) {
		execute_at_sp(state, word);
	}
}

struct executed frame_execute(struct frame_state *state, struct slice code, uint64_t address)
{
	uint32_t word = slice_fixed(&code, INSTRUCTION_BYTES);
	struct executed executed = { FLOW_NEXT, INSTRUCTION_BYTES, 0 };

	if (address % INSTRUCTION_BYTES || !(word >> 16)) {
		executed = (struct executed){ FLOW_INVALID, 4 - address % INSTRUCTION_BYTES, 0 };
	} else if ((word & 0x7c000000) == 0x14000000) {
		executed.flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		executed.target = address + signed_bits(word, 0, 26) * 4LL;
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
		bool tests_a_bit = (word & 0x7e000000) == 0x36000000;

		executed.flow = FLOW_BRANCH;
		executed.target = address + signed_bits(word, 5, tests_a_bit ? 14 : 19) * 4LL;
	} else if ((word & 0xfe000000) == 0xd6000000) {
		static const enum flow flows[] = { FLOW_JUMP, FLOW_CALL, FLOW_RETURN,
						   FLOW_INVALID };

		executed.flow = flows[bits(word, 21, 2)];
	} else if ((word & 0xff000000) == 0xd4000000) {
		executed.flow = word == 0xd4000001 ? FLOW_SYSCALL : FLOW_TRAP;
	} else if (word == 0xd503201f) {
		executed.flow = FLOW_NOP;
	} else {
		execute_data(state, word);
	}
	return executed;
}

enum reference_kind frame_guess_reference(struct slice code, uint64_t address, uint64_t *target)
{
	uint32_t word = address % INSTRUCTION_BYTES ? 0 : slice_fixed(&code, INSTRUCTION_BYTES);

	if ((word & 0x7c000000) == 0x14000000) {
		*target = address + signed_bits(word, 0, 26) * 4LL;
		return word >> 31 ? REFERENCE_CALL : REFERENCE_JUMP;
	}
	if ((word & 0x9f000000) != 0x90000000)
		return REFERENCE_NONE;
	/* adrp gives a page, and an add soon after it the rest. */
	*target = (address & ~0xfffULL) +
		  (signed_bits(word, 5, 19) * 4LL + bits(word, 29, 2)) * 0x1000;
	for (int distance = 0; distance < 8; distance++) {
		uint32_t add = slice_fixed(&code, INSTRUCTION_BYTES);

		if ((add & 0xffc00000) == 0x91000000 && bits(add, 5, 5) == bits(word, 0, 5)) {
			*target += bits(add, 10, 12);
			return REFERENCE_ADDRESS;
		}
	}
	return REFERENCE_NONE;
}

#endif
