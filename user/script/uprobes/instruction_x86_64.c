#include "script/uprobes/instruction.h"

#ifdef ARCH_X86_64

#include <errno.h>
#include <sys/user.h>

#include "binary/capstone_library.h"

enum {
	REX_B = 1,
	REX_X = 2,
	MAP_0F = 1,
	MAP_0F38 = 2,
	MAP_0F3A = 3,
};

/* An instruction up to its opcode. */
struct head {
	bool is_vex;
	bool has_size_prefix;
	bool has_refused_prefix;
	uint8_t rex;
	uint8_t map;
	uint8_t opcode;
	struct slice rest;
};

/* Loaded once, as the library is. */
static struct {
	struct capstone_library library;
	csh handle;
	cs_insn *instruction;
} capstone;

#define IS_ONE_OF(byte, list) (memchr(list, byte, sizeof(list) - 1) != NULL)

/* Port input and output, far and privileged instructions, and those that 64-bit code lacks. */
#define NEVER_RUN                                                                          \
	"\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x62\x6c\x6d\x6e\x6f\x82\x9a" \
	"\xca\xcb\xce\xcf\xd4\xd5\xd6\xe4\xe5\xe6\xe7\xea\xec\xed\xee\xef\xf1\xfa\xfb"

static struct head read_head(struct slice code)
{
	struct head head = { .opcode = slice_byte(&code) };

	while (IS_ONE_OF(head.opcode, "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3")) {
		head.has_size_prefix |= head.opcode == 0x66;
		head.has_refused_prefix |= IS_ONE_OF(head.opcode, "\x26\x2e\x36\x3e\xf0");
		head.opcode = slice_byte(&code);
	}
	if (head.opcode >> 4 == 4) {
		head.rex = head.opcode;
		head.opcode = slice_byte(&code);
	}
	head.is_vex = IS_ONE_OF(head.opcode, "\xc4\xc5\x62");
	if (head.is_vex) {
		struct slice prefix =
			slice_take(&code, head.opcode == 0x62 ? 3 : 0xc6 - head.opcode);

		head.map = head.opcode == 0xc5 ? MAP_0F : slice_byte(&prefix) & 7;
		head.opcode = slice_byte(&code);
	} else if (head.opcode == 0x0f) {
		head.map = MAP_0F;
		head.opcode = slice_byte(&code);
		if (head.opcode == 0x38 || head.opcode == 0x3a) {
			head.map = head.opcode == 0x38 ? MAP_0F38 : MAP_0F3A;
			head.opcode = slice_byte(&code);
		}
	}
	head.rest = code;
	return head;
}

static int16_t register_offset(unsigned int number)
{
#define AT(name) offsetof(struct user_regs_struct, name)
	static const int16_t offsets[] = { AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp),
					   AT(rsi), AT(rdi), AT(r8),  AT(r9),  AT(r10), AT(r11),
					   AT(r12), AT(r13), AT(r14), AT(r15) };
#undef AT
	return offsets[number];
}

/* The ModRM byte with its SIB and displacement. A pc-relative one counts from the instruction's
 * end. */
static struct operand take_operand(struct slice *code, uint8_t rex)
{
	struct operand operand = { .index = NO_REGISTER, .scale = 1 };
	uint8_t modrm = slice_byte(code);
	unsigned int mode = modrm >> 6;
	unsigned int base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;

	if (has_sib) {
		uint8_t sib = slice_byte(code);
		unsigned int index = (sib >> 3 & 7) | (rex & REX_X ? 8 : 0);

		if (index != 4)
			operand.index = register_offset(index);
		operand.scale = 1 << (sib >> 6);
		base = sib & 7;
	}
	operand.base = register_offset(base | (rex & REX_B ? 8 : 0));
	if (!mode && base == 5)
		operand.base = has_sib ? NO_REGISTER : PC_OFFSET;
	if (mode == 1 || mode == 2 || (!mode && base == 5))
		operand.displacement = slice_signed_fixed(code, mode == 1 ? 1 : 4);
	operand.memory_bytes = mode == 3 ? 0 : sizeof(uint64_t);
	return operand;
}

/* Capstone 4 lacks much of AVX-512, and the shadow stack's and protection keys' instructions. None
 * of those branches, and their encoding gives their length. */
static bool has_plain_encoding(const struct head *head)
{
	return head->is_vex || head->map == MAP_0F38 || head->map == MAP_0F3A ||
	       (head->map == MAP_0F && IS_ONE_OF(head->opcode, "\x01\x1e\xae\xb9"));
}

static size_t capstone_length(struct slice code)
{
	uint64_t address = 0;
	bool is_known = capstone.library.decode(capstone.handle, &code.next, &code.left, &address,
						capstone.instruction);

	return is_known ? capstone.instruction->size : 0;
}

static size_t length_of(struct slice code, struct head head)
{
	if (!has_plain_encoding(&head))
		return !head.map && IS_ONE_OF(head.opcode, NEVER_RUN) ? 0 : capstone_length(code);
	/* vzeroupper */
	if (head.map != MAP_0F || head.opcode != 0x77)
		take_operand(&head.rest, 0);
	if (head.map == MAP_0F3A ||
	    (head.map == MAP_0F && IS_ONE_OF(head.opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6")))
		slice_byte(&head.rest);
	return head.rest.failed ? 0 : code.left - head.rest.left;
}

static bool is_conditional_jump(const struct head *head)
{
	return head->map <= MAP_0F && head->opcode >> 4 == (head->map ? 8 : 7);
}

/* The three bits of the ModRM byte that extend some opcodes. */
static unsigned int opcode_extension(struct head head)
{
	return slice_byte(&head.rest) >> 3 & 7;
}

static bool can_probe(const struct head *head)
{
	bool is_refused = IS_ONE_OF(head->opcode, NEVER_RUN "\xcc\xcd\xf4");

	if (head->rest.failed || head->has_refused_prefix)
		return false;
	/* The kernel goes by the opcode alone, so it mistakes these for jumps, calls and
	 * returns. */
	if (head->is_vex)
		return !is_refused && head->opcode >> 4 != 7 &&
		       !IS_ONE_OF(head->opcode, "\x90\x9d\xc2\xc3\xe8\xe9\xeb\xff");
	if (head->has_size_prefix &&
	    (is_conditional_jump(head) || (!head->map && IS_ONE_OF(head->opcode, "\xe8\xe9\xeb"))))
		return false;
	/* A single step does not end after a system call, or after a load of the stack segment. */
	if (head->map)
		return head->map != MAP_0F || !IS_ONE_OF(head->opcode, "\x05\x34");
	return !is_refused && (head->opcode != 0x8e || opcode_extension(*head) != 2);
}

bool instruction_can_probe(struct slice code)
{
	struct head head = read_head(code);

	return can_probe(&head);
}

static uint32_t flags_that_satisfy(unsigned int condition)
{
	uint32_t taken = 0;

	for (unsigned int index = 0; index < 32; index++) {
		bool carry = index & 1, parity = index & 2, zero = index & 4, sign = index & 8;
		bool overflow = index & 16;
		bool less = sign != overflow;
		bool holds[] = { overflow, carry,  zero, carry || zero,
				 sign,     parity, less, less || zero };

		taken |= (uint32_t)(holds[condition >> 1] != (condition & 1)) << index;
	}
	return taken;
}

static void aim(struct instruction *instruction, enum instruction_kind kind, struct head head)
{
	int64_t distance = instruction->length + slice_signed_fixed(&head.rest, head.rest.left);

	instruction->kind = kind;
	instruction->target = instruction->address + distance;
	instruction->jump = jump_by(distance);
	if (is_conditional_jump(&head))
		instruction->jump.taken_flags = flags_that_satisfy(head.opcode & 15);
}

static void classify(struct instruction *instruction, struct head head)
{
	uint8_t opcode = head.opcode;

	if (is_conditional_jump(&head) || (!head.map && IS_ONE_OF(opcode, "\xe9\xeb"))) {
		aim(instruction, INSTRUCTION_JUMP, head);
	} else if (head.map) {
		if (head.map == MAP_0F && IS_ONE_OF(opcode, "\x0b\xb9\x1f"))
			instruction->kind = opcode == 0x1f ? INSTRUCTION_NOP : INSTRUCTION_TRAP;
	} else if (opcode >= 0xe0 && opcode <= 0xe3) {
		/* jrcxz and the loops, whose conditions no struct jump expresses. */
		aim(instruction, INSTRUCTION_JUMP, head);
		instruction->jump.taken_flags = 0;
		instruction->can_probe = false;
	} else if (opcode == 0xe8) {
		aim(instruction, INSTRUCTION_CALL, head);
	} else if (opcode == 0xff && opcode_extension(head) == 2) {
		instruction->kind = INSTRUCTION_CALL;
	} else if (opcode == 0xff && opcode_extension(head) == 4) {
		instruction->kind = INSTRUCTION_JUMP;
		instruction->jump = jump_by(0);
		instruction->jump.target = take_operand(&head.rest, head.rex);
		if (instruction->jump.target.base == PC_OFFSET)
			instruction->jump.target.displacement += instruction->length;
	} else if (IS_ONE_OF(opcode, "\xc2\xc3")) {
		instruction->kind = INSTRUCTION_RETURN;
	} else if (IS_ONE_OF(opcode, "\xcc\xf4")) {
		instruction->kind = INSTRUCTION_TRAP;
	} else if (opcode == 0x90 && !head.rex) {
		instruction->kind = INSTRUCTION_NOP;
	}
}

/* Only the moves with a 64-bit constant are this long without a ModRM byte. */
static uint64_t reference_of(const struct instruction *instruction, struct head head)
{
	bool has_constant = !head.map && (head.opcode >> 3 == 0x17 || head.opcode >> 2 == 0x28);

	if (head.rest.left < 5 || has_constant || (slice_byte(&head.rest) & 0xc7) != 5)
		return 0;
	return instruction->address + instruction->length + slice_signed_fixed(&head.rest, 4);
}

/* Moves, shuffles, comparisons, broadcasts and vpxor. */
static bool is_vector_only(const struct head *head)
{
	if (head->map == MAP_0F38)
		return head->opcode >= 0x78 && head->opcode <= 0x7c;
	return head->map == MAP_0F && ((head->opcode >= 0x6c && head->opcode <= 0x77) ||
				       IS_ONE_OF(head->opcode, "\x7f\xef"));
}

int instruction_decoder_open(struct error *err)
{
	if (!capstone.instruction && capstone_library_load(&capstone.library) &&
	    !capstone.library.open(CS_ARCH_X86, CS_MODE_64, &capstone.handle))
		capstone.instruction = capstone.library.allocate(capstone.handle);
	if (capstone.instruction)
		return 0;
	return error_set(err, ENOSYS,
			 "this probe needs the disassembler libcapstone.so.%d\n"
			 "  install the package libcapstone%d, or capstone",
			 CS_API_MAJOR, CS_API_MAJOR);
}

bool instruction_decode(struct slice code, uint64_t address, struct instruction *instruction)
{
	struct head head;
	size_t length;

	code.left = MIN(code.left, MAX_INSTRUCTION_BYTES);
	length = length_of(code, read_head(code));
	if (!length)
		return false;
	head = read_head(slice_take(&code, length));
	*instruction = (struct instruction){ address, length, .can_probe = can_probe(&head) };
	instruction->reference = reference_of(instruction, head);
	if (head.is_vex)
		instruction->is_vector_only = is_vector_only(&head);
	else
		classify(instruction, head);
	return true;
}

/* lea DISTANCE(%rip), REGISTER */
uint64_t instruction_address_taken(struct slice code, uint64_t address)
{
	if (slice_byte(&code) != 0x8d || (slice_byte(&code) & 0xc7) != 5)
		return 0;
	return address + 6 + slice_signed_fixed(&code, 4);
}

int64_t instruction_call_distance(struct slice code)
{
	uint8_t opcode = slice_byte(&code);

	if (opcode == 0xff && slice_byte(&code) == 0x15)
		return 6 + slice_signed_fixed(&code, 4);
	return opcode == 0xe8 ? 5 + slice_signed_fixed(&code, 4) : 0;
}

#endif
