#include "script/runtime/editor.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "script/runtime/kernel_copy.h"

/* The program's buffer holds a row and then the operand. The program cannot be preempted, so events
 * never wait at the gate for a thread of ours that is not running. */
#define VALUE R6
#define BUFFER R7
#define ARGUMENTS R8
#define RESULT R9

enum {
	ARGUMENT_KIND = 0,
	ARGUMENT_IS_FORCED = 8,
	ARGUMENT_IS_TIMED_OUT = 16,

	/* A retry means that an event has just stored a new extreme. */
	RAISE_TRIES = 32,
	/* Each spin reads the clock, which makes some 20 microseconds in all. */
	GATE_SPINS = 700,
	RETRY_SLEEP_US = 50,
};

struct editing {
	struct code code;
	const struct global_plan *plan;
	int state_fd;
	label_t done;
};

static void finish_with(struct editing *editing, int result)
{
	emit_number(&editing->code, RESULT, result);
	emit_jump(&editing->code, editing->done);
}

/* Takes the gate as a writer: blocks new handlers, and spins briefly for those inside. */
static void close_gate(struct editing *editing)
{
	struct code *code = &editing->code;
	label_t again = code_new_label(code);
	label_t closed = code_new_label(code);

	emit_map_value(code, VALUE, editing->state_fd, offsetof(struct script_state, gate));
	emit_helper(code, BPF_FUNC_get_smp_processor_id);
	emit_operation_with(code, BPF_ADD, R0, 1);
	emit_operation_with(code, BPF_LSH, R0, GATE_CLOSER_SHIFT);
	emit_atomic(code, BPF_ADD | BPF_FETCH, VALUE, 0, R0);
	emit_number(code, RESULT, GATE_SPINS);
	code_bind_label(code, again);
	emit_load(code, BPF_W, R1, VALUE, 0);
	emit_jump_if(code, BPF_JEQ, R1, 0, closed);
	emit_helper(code, BPF_FUNC_ktime_get_ns);
	emit_operation_with(code, BPF_SUB, RESULT, 1);
	emit_jump_if(code, BPF_JNE, RESULT, 0, again);
	emit_number(code, RESULT, -EBUSY);
	emit_load(code, BPF_DW, R1, ARGUMENTS, ARGUMENT_IS_TIMED_OUT);
	emit_jump_if(code, BPF_JEQ, R1, 0, editing->done);
	emit_map_value(code, R2, editing->state_fd, offsetof(struct script_state, ungated));
	emit_number(code, R1, 1);
	emit_atomic(code, BPF_ADD, R2, 0, R1);
	code_bind_label(code, closed);
	emit_number(code, RESULT, 0);
}

static void open_gate(struct editing *editing)
{
	emit_map_value(&editing->code, R2, editing->state_fd, offsetof(struct script_state, gate));
	emit_number(&editing->code, R1, UINT32_MAX);
	emit_atomic(&editing->code, BPF_AND | BPF_FETCH, R2, 0, R1);
}

static void call_on_key(struct editing *editing, int map_fd, enum bpf_func_id helper)
{
	emit_map(&editing->code, R1, map_fd);
	emit_move(&editing->code, R2, BUFFER);
	emit_helper(&editing->code, helper);
}

static void find_value(struct editing *editing, int side, int map_fd)
{
	struct code *code = &editing->code;

	if (!editing->plan->key_bytes) {
		emit_map_value(code, VALUE, editing->state_fd, scalar_offset(editing->plan, side));
		return;
	}
	call_on_key(editing, map_fd, BPF_FUNC_map_lookup_elem);
	emit_number(code, RESULT, -ENOENT);
	emit_jump_if(code, BPF_JEQ, R0, 0, editing->done);
	emit_move(code, VALUE, R0);
	emit_operation_with(code, BPF_ADD, VALUE, STAMP_BYTES);
}

/* Into R1 and R2: the word at this offset in the buffer's known value, or in its operand. */
static void load_word(struct editing *editing, bool is_operand, int at)
{
	size_t start = is_operand ? row_bytes(editing->plan) : row_value_offset(editing->plan);

	/* Keys can be too long for an instruction's offset. */
	emit_move(&editing->code, R2, BUFFER);
	emit_operation_with(&editing->code, BPF_ADD, R2, (int32_t)start + at);
	emit_load(&editing->code, BPF_DW, R1, R2, 0);
}

/* Atomically raises the value's word to at least R1. */
static void raise_word(struct code *code, int at)
{
	label_t done = code_new_label(code);

	emit_load(code, BPF_DW, R0, VALUE, at);
	for (int tries = 0; tries < RAISE_TRIES; tries++) {
		emit_jump_if_registers(code, BPF_JGE, R0, R1, done);
		emit_atomic(code, BPF_CMPXCHG, VALUE, at, R1);
	}
	code_bind_label(code, done);
}

/* Adds the operand, or subtracts the known value. In reverse order, so that a count is written
 * last. */
static void add_words(struct editing *editing, bool is_operand)
{
	for (int at = (int)editing->plan->value_bytes - 8; at >= 0; at -= 8) {
		bool is_extreme = at == offsetof(struct script_statistic, min) ||
				  at == offsetof(struct script_statistic, max);

		load_word(editing, is_operand, at);
		if (!is_operand)
			emit_operation_with(&editing->code, BPF_NEG, R1, 0);
		if (!is_extreme)
			emit_atomic(&editing->code, BPF_ADD, VALUE, at, R1);
		else if (is_operand)
			raise_word(&editing->code, at);
	}
}

static void jump_unless_kind(struct editing *editing, enum edit_kind kind, label_t label)
{
	emit_load(&editing->code, BPF_DW, R1, ARGUMENTS, ARGUMENT_KIND);
	emit_jump_if(&editing->code, BPF_JNE, R1, kind, label);
}

static void finish_if_changed(struct editing *editing)
{
	struct code *code = &editing->code;
	label_t same = code_new_label(code);

	emit_load(code, BPF_DW, R1, ARGUMENTS, ARGUMENT_IS_FORCED);
	emit_jump_if(code, BPF_JNE, R1, 0, same);
	emit_number(code, R0, 0);
	for (int at = 0; at < (int)editing->plan->value_bytes; at += 8) {
		load_word(editing, false, at);
		emit_load(code, BPF_DW, R2, VALUE, at);
		emit_operation(code, BPF_XOR, R1, R2);
		emit_operation(code, BPF_OR, R0, R1);
	}
	emit_jump_if(code, BPF_JEQ, R0, 0, same);
	if (events_only_add(editing->plan))
		add_words(editing, false);
	finish_with(editing, -ESTALE);
	code_bind_label(code, same);
}

static void replace_or_remove(struct editing *editing, int map_fd)
{
	struct code *code = &editing->code;
	label_t overwrite = code_new_label(code);

	finish_if_changed(editing);
	/* A scalar is removed by giving it the operand, which is zeros. */
	if (editing->plan->key_bytes) {
		jump_unless_kind(editing, EDIT_REMOVE, overwrite);
		call_on_key(editing, map_fd, BPF_FUNC_map_delete_elem);
		finish_with(editing, 0);
	}
	code_bind_label(code, overwrite);
	for (int at = 0; at < (int)editing->plan->value_bytes; at += 8) {
		load_word(editing, true, at);
		emit_store(code, BPF_DW, VALUE, at, R1);
	}
}

static void read_value(struct editing *editing)
{
	for (int at = 0; at < (int)editing->plan->value_bytes; at += 8) {
		emit_load(&editing->code, BPF_DW, R1, VALUE, at);
		emit_store(&editing->code, BPF_DW, BUFFER,
			   (int)row_value_offset(editing->plan) + at, R1);
	}
}

static int load_editor(struct service *editor, const struct shared *shared,
		       const struct global_plan *plan, int side, int map_fd)
{
	struct editing editing = { .plan = plan, .state_fd = shared->state_map.fd };
	struct code *code = &editing.code;
	int result = service_begin(editor, code, BUFFER, row_bytes(plan) + plan->value_bytes);
	label_t other;

	if (result)
		return result;
	editing.done = code_new_label(code);
	other = code_new_label(code);
	emit_move(code, ARGUMENTS, R1);
	if (plan->is_gated)
		close_gate(&editing);
	find_value(&editing, side, map_fd);
	if (plan->variable->type != TYPE_STRING) {
		jump_unless_kind(&editing, EDIT_MERGE, other);
		add_words(&editing, true);
		finish_with(&editing, 0);
	} else if (plan->is_torn_by_events) {
		jump_unless_kind(&editing, EDIT_READ, other);
		read_value(&editing);
		finish_with(&editing, 0);
	}
	code_bind_label(code, other);
	replace_or_remove(&editing, map_fd);
	emit_number(code, RESULT, 0);
	code_bind_label(code, editing.done);
	if (plan->is_gated)
		open_gate(&editing);
	emit_move(code, R0, RESULT);
	emit_exit(code);
	return service_load(editor, code);
}

int editor_run(struct service *editor, struct shared *shared, const struct global_plan *plan,
	       int side, int map_fd, struct edit edit)
{
	int result = editor->buffer.memory ? 0 : load_editor(editor, shared, plan, side, map_fd);
	uint8_t *operand;

	if (result)
		return result;
	operand = mempcpy(editor->buffer.memory, edit.row, row_bytes(plan));
	if (edit.operand)
		memcpy(operand, edit.operand, plan->value_bytes);
	else
		memset(operand, 0, plan->value_bytes);
	for (;;) {
		uint64_t began = clock_now();
		bool is_timed_out = shared->gate_wait_left_ns <= 0;

		result = service_run(editor, edit.kind, edit.is_forced, is_timed_out);
		if (result != -EBUSY || is_timed_out)
			return result;
		/* A handler was preempted inside the gate. */
		usleep(RETRY_SLEEP_US);
		shared->gate_wait_left_ns -= (int64_t)(clock_now() - began);
	}
}
