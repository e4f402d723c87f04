#include "script/runtime/kernel_memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "script/codegen/assembler.h"

static const enum bpf_func_id helpers[] = {
	[READ_KERNEL_BYTES] = BPF_FUNC_probe_read_kernel,
	[READ_KERNEL_STRING] = BPF_FUNC_probe_read_kernel_str,
	[READ_USER_BYTES] = BPF_FUNC_probe_read_user,
	[READ_USER_STRING] = BPF_FUNC_probe_read_user_str,
};

/* Its arguments are a request, a size and an address. */
static void assemble(struct code *code, int buffer_fd)
{
	label_t done = code_new_label(code);

	emit_load(code, BPF_DW, R6, R1, 0);
	emit_load(code, BPF_DW, R2, R1, 8);
	emit_load(code, BPF_DW, R3, R1, 16);
	emit_map_value(code, R7, buffer_fd, 0);
	emit_number(code, R0, -EINVAL);
	emit_jump_if(code, BPF_JGT, R2, SCRIPT_TEXT_BYTES, done);
	for (size_t request = 0; request < ARRAY_LENGTH(helpers); request++) {
		label_t next = code_new_label(code);

		emit_jump_if(code, BPF_JNE, R6, (int32_t)request, next);
		emit_move(code, R1, R7);
		emit_helper(code, helpers[request]);
		emit_jump(code, done);
		code_place(code, next);
	}
	emit_helper(code, BPF_FUNC_get_current_task);
	emit_store(code, BPF_DW, R7, 0, R0);
	emit_number(code, R0, 0);
	code_place(code, done);
	emit_exit(code);
}

static int load(struct kernel_memory *memory)
{
	struct code code = { 0 };
	int result = mapped_map_open(&memory->buffer, "script_reader", SCRIPT_TEXT_BYTES, 1);

	if (result)
		return result;
	assemble(&code, memory->buffer.fd);
	code_finish(&code);
	result = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "script_reader", PROGRAM_LICENSE,
			       code.instructions.items, code.instructions.count, NULL);
	code_free(&code);
	if (result < 0) {
		mapped_map_close(&memory->buffer);
		return result;
	}
	memory->program_fd = result;
	return 0;
}

const void *kernel_memory_read(struct kernel_memory *memory, enum kernel_request request,
			       uint64_t address, uint32_t bytes)
{
	uint64_t arguments[] = { request, bytes, address };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int result = memory->buffer.memory ? 0 : load(memory);

	if (!result)
		result = bpf_prog_test_run_opts(memory->program_fd, &run);
	if (!result && (int32_t)run.retval < 0)
		result = -EFAULT;
	errno = -result;
	return result ? NULL : memory->buffer.memory;
}

void kernel_memory_close(struct kernel_memory *memory)
{
	if (memory->buffer.memory)
		close(memory->program_fd);
	mapped_map_close(&memory->buffer);
}
