#include "script/runtime/service.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "bpf/script_statistic.h"
#include "script/codegen/assembler.h"

enum {
	/* A retry means that an event has just set a new record. */
	RAISE_TRIES = 32,
	ARGUMENT_COUNT = 3,
};

static const enum bpf_func_id read_helpers[] = {
	[READ_KERNEL_BYTES] = BPF_FUNC_probe_read_kernel,
	[READ_KERNEL_STRING] = BPF_FUNC_probe_read_kernel_str,
	[READ_USER_BYTES] = BPF_FUNC_probe_read_user,
	[READ_USER_STRING] = BPF_FUNC_probe_read_user_str,
};

/* Makes the buffer, whose address the code then has in R7. */
static int begin_program(struct service *service, struct code *code, uint32_t buffer_bytes)
{
	int result = mapped_map_open(&service->buffer, "script_service", buffer_bytes, 1);

	if (!result)
		emit_map_value(code, R7, service->buffer.fd, 0);
	return result;
}

static int load_program(struct service *service, struct code *code)
{
	code_finish(code);
	service->program_fd =
		bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "script_service", PROGRAM_LICENSE,
			      code->instructions.items, code->instructions.count, NULL);
	code_free(code);
	if (service->program_fd < 0)
		mapped_map_close(&service->buffer);
	return LESSER(service->program_fd, 0);
}

/* Returns `failure` if the program's result is negative. */
static int run_program(const struct service *service, const uint64_t arguments[ARGUMENT_COUNT],
		       int failure)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments,
		    .ctx_size_in = ARGUMENT_COUNT * sizeof(*arguments));
	int result = bpf_prog_test_run_opts(service->program_fd, &run);

	return !result && (int32_t)run.retval < 0 ? failure : result;
}

/* Its arguments are a request, a size and an address. */
static int load_reader(struct service *reader)
{
	struct code code = { 0 };
	int result = begin_program(reader, &code, SCRIPT_TEXT_BYTES);
	label_t done;

	if (result)
		return result;
	done = code_new_label(&code);
	emit_load(&code, BPF_DW, R6, R1, 0);
	emit_load(&code, BPF_DW, R2, R1, 8);
	emit_load(&code, BPF_DW, R3, R1, 16);
	emit_number(&code, R0, -1);
	emit_jump_if(&code, BPF_JGT, R2, SCRIPT_TEXT_BYTES, done);
	for (size_t request = 0; request < ARRAY_LENGTH(read_helpers); request++) {
		label_t next = code_new_label(&code);

		emit_jump_if(&code, BPF_JNE, R6, (int32_t)request, next);
		emit_move(&code, R1, R7);
		emit_helper(&code, read_helpers[request]);
		emit_jump(&code, done);
		code_place(&code, next);
	}
	emit_helper(&code, BPF_FUNC_get_current_task);
	emit_store(&code, BPF_DW, R7, 0, R0);
	emit_number(&code, R0, 0);
	code_place(&code, done);
	emit_exit(&code);
	return load_program(reader, &code);
}

const void *service_read(struct service *reader, enum kernel_request request, uint64_t address,
			 uint32_t bytes)
{
	int result = reader->buffer.memory ? 0 : load_reader(reader);

	if (!result)
		result = run_program(reader, (uint64_t[]){ request, bytes, address }, -EFAULT);
	errno = -result;
	return result ? NULL : reader->buffer.memory;
}

/* The word at this offset from R6 becomes at least R1. */
static void emit_raise(struct code *code, int offset)
{
	label_t done = code_new_label(code);

	emit_load(code, BPF_DW, R0, R6, offset);
	for (int tries = 0; tries < RAISE_TRIES; tries++) {
		emit_jump_if_registers(code, BPF_JGE, R0, R1, done);
		emit_atomic(code, BPF_CMPXCHG, R6, offset, R1);
	}
	code_place(code, done);
}

/* Its buffer has the change, then the key. */
static int load_merger(struct service *merger, const struct global_plan *array, int map_fd)
{
	struct code code = { 0 };
	int result = begin_program(merger, &code, array->value_bytes + array->key_bytes);
	label_t done;

	if (result)
		return result;
	done = code_new_label(&code);
	emit_map(&code, R1, map_fd);
	emit_map_value(&code, R2, merger->buffer.fd, array->value_bytes);
	emit_helper(&code, BPF_FUNC_map_lookup_elem);
	emit_move(&code, R6, R0);
	emit_number(&code, R0, -1);
	emit_jump_if(&code, BPF_JEQ, R6, 0, done);
	/* Backwards, so that a statistic's count comes last. */
	for (int at = (int)array->value_bytes - 8; at >= 0; at -= 8) {
		emit_load(&code, BPF_DW, R1, R7, at);
		if (at == offsetof(struct script_statistic, least) ||
		    at == offsetof(struct script_statistic, greatest))
			emit_raise(&code, STAMP_BYTES + at);
		else
			emit_atomic(&code, BPF_ADD, R6, STAMP_BYTES + at, R1);
	}
	emit_number(&code, R0, 0);
	code_place(&code, done);
	emit_exit(&code);
	return load_program(merger, &code);
}

int service_merge(struct service *merger, const struct global_plan *array, int map_fd,
		  const void *key, const void *change)
{
	int result = merger->buffer.memory ? 0 : load_merger(merger, array, map_fd);

	if (result)
		return result;
	memcpy(mempcpy(merger->buffer.memory, change, array->value_bytes), key, array->key_bytes);
	return run_program(merger, (uint64_t[ARGUMENT_COUNT]){ 0 }, -ENOENT);
}

void service_close(struct service *service)
{
	if (service->buffer.memory)
		close(service->program_fd);
	mapped_map_close(&service->buffer);
}
