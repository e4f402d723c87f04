/* Capstone is optional at run time, lacks much of AVX-512, and is too slow to run over a whole C
 * library before the first stack. An instruction's length follows from its encoding alone. */
#include "unwind/frame_state.h"

#ifdef ARCH_X86_64

enum {
	RBX = 3,
	RSP = 4,
	RBP = 5,
	NO_BASE = 16,
	REX_W = 8,
	/* Opcodes after 0f, 0f 38 and 0f 3a count from these. */
	MAP_0F = 0x100,
	MAP_0F38 = 0x200,
	MAP_0F3A = 0x300,
	MAX_INSTRUCTION_BYTES = 15,
};

/* What follows each opcode: m is a ModRM byte; 1, 2, 3, 4 and 8 are a constant of that size; z is
 * one of the operand size; M and Z are a ModRM byte with 1 and z; x is nothing that programs run.
 */
static const char operands_of[] =
	"mmmm1zxxmmmm1zxxmmmm1zxxmmmm1zxxmmmm1zxxmmmm1zxxmmmm1zxxmmmm1zxx"
	"xxxxxxxxxxxxxxxx................xxxmxxxxzZ1Mxxxx1111111111111111"
	"MZxMmmmmmmmmmmmm..........x.....8888....1z......11111111zzzzzzzz"
	"MM2.xxMZ3.xx.1xxmmmmxxx.mmmmmmmm1111xxxx44x1xxxxxxxx..mm..xx..mm"
	/* After 0f. */
	"mmmmx.xxxxx.xm.Mmmmmmmmmmmmmmmmmxxxxxxxxmmmmmmmmx.x.xxxxxxxxxxxx"
	"mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmMMMMmmm.mmmmmmmm"
	"4444444444444444mmmmmmmmmmmmmmmmxx.mMmxxxxxmMmmmmmmmmmmmmmMmmmmm"
	"mmMmMMMm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";

_Static_assert(sizeof(operands_of) == MAP_0F38 + 1, "a letter for each opcode");

struct decoded {
	unsigned int opcode;
	uint8_t rex;
	bool is_vector;
	bool is_16_bit;
	/* The ModRM byte's register, and its other operand: a register, or memory at one. */
	unsigned int reg;
	unsigned int base;
	bool is_memory;
	int32_t displacement;
	int64_t constant;
};

static void take_opcode(struct slice *code, struct decoded *decoded)
{
	static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
	uint8_t byte;

	while ((byte = slice_byte(code)) && strchr(prefixes, byte))
		decoded->is_16_bit |= byte == 0x66;
	if ((byte & 0xf0) == 0x40) {
		decoded->rex = byte;
		byte = slice_byte(code);
	}
	decoded->opcode = byte;
	decoded->is_vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
	if (decoded->is_vector) {
		unsigned int map = slice_byte(code) & 7;

		slice_take(code, byte == 0x62 ? 2 : byte == 0xc4);
		decoded->opcode = (byte == 0xc5 ? MAP_0F : map << 8) | slice_byte(code);
	} else if (byte == 0x0f) {
		byte = slice_byte(code);
		decoded->opcode = MAP_0F | byte;
		if (byte == 0x38 || byte == 0x3a)
			decoded->opcode = (byte == 0x38 ? MAP_0F38 : MAP_0F3A) | slice_byte(code);
	}
}

static void take_modrm(struct slice *code, struct decoded *decoded)
{
	uint8_t modrm = slice_byte(code);
	unsigned int mode = modrm >> 6;
	unsigned int base = modrm & 7;
	bool is_indexed = false;

	decoded->reg = (modrm >> 3 & 7) | (decoded->rex & 4) << 1;
	decoded->is_memory = mode != 3;
	if (decoded->is_memory && base == RSP) {
		uint8_t sib = slice_byte(code);

		is_indexed = (sib >> 3 & 7) != RSP || decoded->rex & 2;
		base = sib & 7;
	}
	if (mode == 1 || mode == 2 || (!mode && base == RBP))
		decoded->displacement = (int32_t)slice_signed_fixed(code, mode == 1 ? 1 : 4);
	decoded->base =
		is_indexed || (!mode && base == RBP) ? NO_BASE : base | (decoded->rex & 1) << 3;
}

static bool decode(struct slice *code, struct decoded *decoded)
{
	size_t bytes = 0;
	char operands;

	take_opcode(code, decoded);
	if (decoded->opcode < MAP_0F38)
		operands = operands_of[decoded->opcode];
	else
		operands = decoded->opcode >> 8 == MAP_0F3A >> 8 ? 'M' : 'm';
	if (strchr("mMZ", operands))
		take_modrm(code, decoded);
	/* Of this group, only test has a constant. */
	if ((decoded->opcode | 1) == 0xf7 && (decoded->reg & 7) < 2)
		operands = decoded->opcode & 1 ? 'Z' : 'M';
	if (operands == 'z' && decoded->opcode >= 0xb8 && decoded->rex & REX_W)
		bytes = 8;
	else if (operands == 'z' || operands == 'Z')
		bytes = decoded->is_16_bit && !(decoded->rex & REX_W) ? 2 : 4;
	else if (operands == 'M')
		bytes = 1;
	else if (operands >= '1' && operands <= '8')
		bytes = operands - '0';
	if (bytes)
		decoded->constant = slice_signed_fixed(code, bytes);
	return operands != 'x' && !code->failed;
}

static enum saved_register saved_as(unsigned int number)
{
	if (number == RBP)
		return SAVED_FP;
	return number == RBX ? SAVED_SPARE : SAVED_COUNT;
}

static void pop(struct frame_state *state, unsigned int number)
{
	/* A copy that was pushed later may be popped too. */
	if (state->has_lost_depth || state->depth == state->saved[SAVED_FP])
		frame_load(state, saved_as(number), 0);
	frame_grow(state, -8);
	state->has_lost_depth |= number == RSP;
}

/* Register to register. */
static void copy(struct frame_state *state, unsigned int to, unsigned int from, int32_t offset)
{
	if (to == RBP && from == RSP)
		frame_set_fp(state, offset);
	else if (to == RSP && from == RSP)
		frame_grow(state, -(int64_t)offset);
	else if (to == RSP && from == RBP)
		frame_reset_sp(state, offset);
	else if (to == RSP)
		state->has_lost_depth = true;
}

/* The 64-bit instructions that have a ModRM byte. */
static void execute_wide(struct frame_state *state, const struct decoded *decoded)
{
	unsigned int opcode = decoded->opcode;
	unsigned int extension = decoded->reg & 7;
	bool other_is_sp = !decoded->is_memory && decoded->base == RSP;
	bool is_arithmetic = opcode < 0x38;

	if (opcode == 0x8d || (opcode == 0x8b && !decoded->is_memory)) {
		copy(state, decoded->reg, decoded->base, decoded->displacement);
	} else if (opcode == 0x89 && !decoded->is_memory) {
		copy(state, decoded->base, decoded->reg, 0);
	} else if (opcode == 0x89 && decoded->base == RSP) {
		frame_store(state, saved_as(decoded->reg), decoded->displacement);
	} else if (opcode == 0x8b && decoded->base == RSP && decoded->reg == RBP) {
		frame_load(state, SAVED_FP, decoded->displacement);
	} else if ((opcode == 0x81 || opcode == 0x83) && other_is_sp) {
		/* 0 is add, 5 is sub and 7 is cmp. */
		if (!extension || extension == 5)
			frame_grow(state, extension ? decoded->constant : -decoded->constant);
		else
			state->has_lost_depth |= extension != 7;
	} else if (opcode == 0x87 || (is_arithmetic && opcode % 8 == 1)) {
		state->has_lost_depth |= other_is_sp || (opcode == 0x87 && decoded->reg == RSP);
	} else if (opcode == 0x8b || (is_arithmetic && opcode % 8 == 3) || opcode >> 4 == 0x14) {
		state->has_lost_depth |= decoded->reg == RSP;
	}
}

static enum flow flow_of(const struct decoded *decoded)
{
	unsigned int opcode = decoded->opcode;
	unsigned int extension = opcode == 0xff ? decoded->reg & 7 : 0;

	if (opcode >> 4 == 0x07 || opcode >> 4 == 0x18 || opcode >> 2 == 0xe0 >> 2)
		return FLOW_BRANCH;
	if (opcode == 0xe8 || extension == 2)
		return FLOW_CALL;
	if (opcode == 0xe9 || opcode == 0xeb || extension == 4)
		return FLOW_JUMP;
	if (opcode == 0xc2 || opcode == 0xc3)
		return FLOW_RETURN;
	if (opcode == 0xcc || opcode == 0xf4 || opcode == (MAP_0F | 0x0b))
		return FLOW_TRAP;
	if ((opcode == 0x90 && !decoded->rex) || opcode == (MAP_0F | 0x1f))
		return FLOW_NOP;
	if (opcode == (MAP_0F | 0x05))
		return FLOW_SYSCALL;
	/* enter, and the far calls and jumps */
	return opcode == 0xc8 || (extension > 1 && extension != 6) ? FLOW_INVALID : FLOW_NEXT;
}

struct executed frame_execute(struct frame_state *state, struct slice code, uint64_t address)
{
	struct slice rest = slice_of(code.next, MIN(code.left, MAX_INSTRUCTION_BYTES));
	struct executed executed = { FLOW_INVALID, .length = 1 };
	struct decoded decoded = { 0 };
	unsigned int number;

	if (!decode(&rest, &decoded))
		return executed;
	executed.length = rest.next - code.next;
	executed.flow = decoded.is_vector ? FLOW_NEXT : flow_of(&decoded);
	if (decoded.is_vector)
		return executed;
	if (executed.flow >= FLOW_CALL && executed.flow <= FLOW_JUMP && decoded.opcode != 0xff)
		executed.target = address + executed.length + decoded.constant;
	number = (decoded.opcode & 7) | (decoded.rex & 1) << 3;
	if (decoded.opcode >> 3 == 0x50 >> 3) {
		frame_grow(state, 8);
		frame_store(state, saved_as(number), 0);
	} else if (decoded.opcode >> 3 == 0x58 >> 3) {
		pop(state, number);
	} else if (decoded.opcode == 0x68 || decoded.opcode == 0x6a || decoded.opcode == 0x9c ||
		   (decoded.opcode == 0xff && (decoded.reg & 7) == 6)) {
		frame_grow(state, 8);
	} else if (decoded.opcode == 0x8f || decoded.opcode == 0x9d) {
		frame_grow(state, -8);
	} else if (decoded.opcode == 0xc9) {
		frame_reset_sp(state, 0);
		pop(state, RBP);
	} else if (decoded.rex & REX_W) {
		execute_wide(state, &decoded);
	}
	return executed;
}

enum reference_kind frame_guess_reference(struct slice code, uint64_t address, uint64_t *target)
{
	uint8_t opcode = slice_byte(&code);

	if (opcode == 0x8d && (slice_byte(&code) & 0xc7) == RBP) {
		*target = address + 6 + slice_signed_fixed(&code, 4);
		return REFERENCE_ADDRESS;
	}
	if (opcode != 0xe8 && opcode != 0xe9)
		return REFERENCE_NONE;
	*target = address + 5 + slice_signed_fixed(&code, 4);
	return opcode == 0xe8 ? REFERENCE_CALL : REFERENCE_JUMP;
}

#endif
