#include "probe/assembler.h"

label_t code_new_label(struct code *code)
{
	vector_push(&code->labels, UINT32_MAX);
	return code->labels.count - 1;
}

void code_bind_label(struct code *code, label_t label)
{
	code->labels.items[label] = code->instructions.count;
}

static void emit(struct code *code, int opcode, int to, int from, int offset, int32_t number)
{
	vector_push(&code->instructions, (struct bpf_insn){ .code = opcode,
							    .dst_reg = to,
							    .src_reg = from,
							    .off = (int16_t)offset,
							    .imm = number });
	vector_push(&code->targets, 0);
}

static void emit_wide(struct code *code, int to, int meaning, int32_t low, int32_t high)
{
	emit(code, OPCODE_WIDE, to, meaning, 0, low);
	emit(code, 0, 0, 0, 0, high);
}

void emit_number(struct code *code, int to, int64_t number)
{
	if (number == (int32_t)number)
		emit_operation_with(code, BPF_MOV, to, (int32_t)number);
	else
		emit_wide(code, to, 0, (int32_t)number, (int32_t)(number >> 32));
}

void emit_move(struct code *code, int to, int from)
{
	if (to != from)
		emit_operation(code, BPF_MOV, to, from);
}

void emit_operation(struct code *code, int operation, int to, int from)
{
	emit(code, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

void emit_operation_with(struct code *code, int operation, int to, int32_t number)
{
	if (number || operation != BPF_ADD)
		emit(code, BPF_ALU64 | operation | BPF_K, to, 0, 0, number);
}

void emit_extend(struct code *code, int reg, int bits, bool is_signed)
{
	if (bits == 64)
		return;
	emit_operation_with(code, BPF_LSH, reg, 64 - bits);
	emit_operation_with(code, is_signed ? BPF_ARSH : BPF_RSH, reg, 64 - bits);
}

void emit_load(struct code *code, int size, int to, int base, int offset)
{
	emit(code, BPF_LDX | BPF_MEM | size, to, base, offset, 0);
}

void emit_store(struct code *code, int size, int base, int offset, int from)
{
	emit(code, BPF_STX | BPF_MEM | size, base, from, offset, 0);
}

void emit_store_number(struct code *code, int size, int base, int offset, int32_t number)
{
	emit(code, BPF_ST | BPF_MEM | size, base, 0, offset, number);
}

void emit_atomic(struct code *code, int operation, int base, int offset, int from)
{
	emit(code, BPF_STX | BPF_ATOMIC | BPF_DW, base, from, offset, operation);
}

void emit_jump(struct code *code, label_t label)
{
	emit_jump_if(code, BPF_JA, 0, 0, label);
}

void emit_jump_if(struct code *code, int test, int reg, int32_t number, label_t label)
{
	emit(code, BPF_JMP | test | BPF_K, reg, 0, 0, number);
	*vector_last(&code->targets) = label;
}

void emit_jump_if_registers(struct code *code, int test, int left, int right, label_t label)
{
	emit(code, BPF_JMP | test | BPF_X, left, right, 0, 0);
	*vector_last(&code->targets) = label;
}

void emit_helper(struct code *code, enum bpf_func_id helper)
{
	emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void emit_kfunc(struct code *code, uint32_t id)
{
	emit(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0, (int32_t)id);
}

void emit_exit(struct code *code)
{
	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void emit_map(struct code *code, int to, int fd)
{
	emit_wide(code, to, BPF_PSEUDO_MAP_FD, fd, 0);
}

void emit_map_value(struct code *code, int to, int fd, uint32_t offset)
{
	emit_wide(code, to, BPF_PSEUDO_MAP_VALUE, fd, (int32_t)offset);
}

void emit_call(struct code *code, uint32_t unit)
{
	emit(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, (int32_t)unit);
}

void emit_callback(struct code *code, int to, uint32_t unit)
{
	emit_wide(code, to, BPF_PSEUDO_FUNC, (int32_t)unit, 0);
}

static bool is_jump(const struct bpf_insn *instruction)
{
	int operation = BPF_OP(instruction->code);

	return BPF_CLASS(instruction->code) == BPF_JMP && operation != BPF_CALL &&
	       operation != BPF_EXIT;
}

static bool is_goto(const struct bpf_insn *instruction)
{
	return instruction->code == (BPF_JMP | BPF_JA);
}

/* Where a jump ends up, past any plain jumps that it lands on. Generated code has no cycles. */
static uint32_t destination(const struct code *code, uint32_t jump)
{
	do
		jump = code->labels.items[code->targets.items[jump]];
	while (is_goto(&code->instructions.items[jump]));
	return jump;
}

static void mark_reachable(const struct code *code, bool *is_kept)
{
	VECTOR(uint32_t) waiting = { 0 };

	vector_push(&waiting, 0);
	while (waiting.count) {
		for (uint32_t at = waiting.items[--waiting.count]; !is_kept[at]; at++) {
			const struct bpf_insn *instruction = &code->instructions.items[at];

			is_kept[at] = true;
			if (is_jump(instruction))
				vector_push(&waiting, destination(code, at));
			if (is_goto(instruction) || instruction->code == (BPF_JMP | BPF_EXIT))
				break;
		}
	}
	vector_free(&waiting);
}

static void drop_jumps_to_next(const struct code *code, bool *is_kept)
{
	uint32_t next = UINT32_MAX;

	for (uint32_t at = code->instructions.count; at--;) {
		if (is_kept[at] && is_goto(&code->instructions.items[at]))
			is_kept[at] = destination(code, at) != next;
		if (is_kept[at])
			next = at;
	}
}

bool code_finish(struct code *code)
{
	size_t count = code->instructions.count;
	AUTO_FREE bool *is_kept = must_calloc(count, sizeof(*is_kept));
	AUTO_FREE int64_t *new_index = must_calloc(count, sizeof(*new_index));
	bool fits = true;
	int64_t kept = 0;

	mark_reachable(code, is_kept);
	drop_jumps_to_next(code, is_kept);
	for (size_t at = 0; at < count; at++) {
		new_index[at] = kept;
		kept += is_kept[at];
	}
	for (size_t at = 0; at < count; at++) {
		struct bpf_insn *instruction = &code->instructions.items[at];
		int64_t distance;

		if (!is_kept[at] || !is_jump(instruction))
			continue;
		distance = new_index[destination(code, at)] - new_index[at] - 1;
		instruction->off = (int16_t)distance;
		fits &= instruction->off == distance;
	}
	for (size_t at = 0; at < count; at++) {
		if (is_kept[at])
			code->instructions.items[new_index[at]] = code->instructions.items[at];
	}
	code->instructions.count = kept;
	return fits;
}

void code_free(struct code *code)
{
	vector_free(&code->instructions);
	vector_free(&code->targets);
	vector_free(&code->labels);
}
