/* One function's BPF instructions, with labels for jumps. A zeroed one is empty. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"
#include "bpf/abi/control.h"

enum bpf_register {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	STACK
};

enum {
	/* Loads 64 bits, and takes two instructions. */
	OPCODE_WIDE = BPF_LD | BPF_DW,
};

typedef uint32_t label_t;

struct code {
	VECTOR(struct bpf_insn) instructions;
	/* For each instruction, the label that it jumps to, if it does. */
	VECTOR(label_t) targets;
	/* For each label, the index of the instruction that it marks. */
	VECTOR(uint32_t) labels;
};

label_t code_new_label(struct code *code);
void code_bind_label(struct code *code, label_t label);

/* Drops what cannot be reached, which the verifier would refuse, and fills in the jumps.
 * Returns false if one is too long. */
bool code_finish(struct code *code);
void code_free(struct code *code);

static inline bool is_wide(const struct bpf_insn *instruction)
{
	return instruction->code == OPCODE_WIDE;
}

void emit_number(struct code *code, int to, int64_t number);
void emit_move(struct code *code, int to, int from);
/* `operation` is BPF_ADD and so on, on 64 bits. */
void emit_operation(struct code *code, int operation, int to, int from);
void emit_operation_with(struct code *code, int operation, int to, int32_t number);
/* Extends the low bits of a register, with zeros or with their sign. */
void emit_extend(struct code *code, int reg, int bits, bool is_signed);

/* `size` is BPF_B, BPF_H, BPF_W or BPF_DW. */
void emit_load(struct code *code, int size, int to, int base, int offset);
void emit_store(struct code *code, int size, int base, int offset, int from);
void emit_store_number(struct code *code, int size, int base, int offset, int32_t number);
/* `operation` is BPF_ADD, BPF_XCHG and so on. */
void emit_atomic(struct code *code, int operation, int base, int offset, int from);

void emit_jump(struct code *code, label_t label);
/* `test` is BPF_JEQ and so on. */
void emit_jump_if(struct code *code, int test, int reg, int32_t number, label_t label);
void emit_jump_if_registers(struct code *code, int test, int left, int right, label_t label);

void emit_helper(struct code *code, enum bpf_func_id helper);
/* By its id in the kernel's BTF. */
void emit_kfunc(struct code *code, uint32_t id);
void emit_exit(struct code *code);
void emit_map(struct code *code, int to, int fd);
/* The address of a byte in a map of one element. */
void emit_map_value(struct code *code, int to, int fd, uint32_t offset);

/* A unit is a function as the linker numbers it. */
void emit_call(struct code *code, uint32_t unit);
void emit_callback(struct code *code, int to, uint32_t unit);
