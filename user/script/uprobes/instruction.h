/* One machine instruction, as far as placing breakpoints needs it. Each architecture has a file.
 * One thread at a time. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "bpf/abi/script_uprobes.h"

enum {
	MAX_INSTRUCTION_BYTES = 15,
};

enum instruction_kind {
	INSTRUCTION_OTHER,
	INSTRUCTION_NOP,
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_RETURN,
	/* Nothing runs after it. */
	INSTRUCTION_TRAP,
	/* Its target is in a literal pool. */
	INSTRUCTION_LOAD_LITERAL,
	/* A trap between these two makes the store fail, and its loop never ends. */
	INSTRUCTION_LOAD_EXCLUSIVE,
	INSTRUCTION_STORE_EXCLUSIVE,
};

struct instruction {
	uint64_t address;
	uint8_t length;
	enum instruction_kind kind;
	bool can_probe;
	/* Of a call or a jump; 0 if it is indirect. */
	uint64_t target;
	uint8_t literal_bytes;
	/* The target of a pc-relative operand, or 0. */
	uint64_t reference;
	/* It changes no general register, so a function's probe may as well come after it. */
	bool is_vector_only;
	/* Of a jump. */
	struct jump jump;
};

/* Call before decoding. It may be called again. */
int instruction_decoder_open(struct error *err);

/* Returns false if `code` starts with no instruction that a program could run. */
bool instruction_decode(struct slice code, uint64_t address, struct instruction *instruction);

/* Whether the kernel accepts a breakpoint here, and then executes the instruction correctly. It
 * needs no decoder. */
bool instruction_can_probe(struct slice code);

/* The displacement to the target of a possible call, or to the slot that holds the target, judged
 * by a few bytes. Otherwise 0. */
int64_t instruction_call_distance(struct slice code);

/* The address that the instructions from here on seem to put in a register, or 0. */
uint64_t instruction_address_taken(struct slice code, uint64_t address);

/* A jump that is always taken, to `distance` bytes from the instruction's own address. */
static inline struct jump jump_by(int64_t distance)
{
	return (struct jump){ .target = { distance, PC_OFFSET, NO_REGISTER, 1, 0 },
			      .taken_flags = ALL_FLAGS,
			      .tested = NO_REGISTER };
}

static inline bool jump_is_conditional(const struct jump *jump)
{
	return jump->taken_flags != ALL_FLAGS || jump->tested != NO_REGISTER;
}
