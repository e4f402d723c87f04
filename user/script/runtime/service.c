#include "script/runtime/service.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

static const enum bpf_func_id read_helpers[] = {
	[READ_KERNEL_BYTES] = BPF_FUNC_probe_read_kernel,
	[READ_KERNEL_STRING] = BPF_FUNC_probe_read_kernel_str,
	[READ_USER_BYTES] = BPF_FUNC_probe_read_user,
	[READ_USER_STRING] = BPF_FUNC_probe_read_user_str,
};

int service_begin(struct service *service, struct code *code, int reg, uint32_t buffer_bytes)
{
	int result = mapped_map_open(&service->buffer, "script_service", buffer_bytes, 1);

	if (!result)
		emit_map_value(code, reg, service->buffer.fd, 0);
	return result;
}

int service_load(struct service *service, struct code *code)
{
	code_finish(code);
	service->program_fd =
		bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "script_service", PROGRAM_LICENSE,
			      code->instructions.items, code->instructions.count, NULL);
	code_free(code);
	if (service->program_fd < 0)
		mapped_map_close(&service->buffer);
	return MIN(service->program_fd, 0);
}

int service_run(const struct service *service, uint64_t first, uint64_t second, uint64_t third)
{
	const uint64_t arguments[] = { first, second, third };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int result = bpf_prog_test_run_opts(service->program_fd, &run);

	return result ? result : (int32_t)run.retval;
}

/* The program's arguments are a request, a size and an address. */
static int load_reader(struct service *reader)
{
	struct code code = { 0 };
	int result = service_begin(reader, &code, R7, SCRIPT_TEXT_BYTES);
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
		code_bind_label(&code, next);
	}
	emit_helper(&code, BPF_FUNC_get_current_task);
	emit_store(&code, BPF_DW, R7, 0, R0);
	emit_number(&code, R0, 0);
	code_bind_label(&code, done);
	emit_exit(&code);
	return service_load(reader, &code);
}

const void *service_read(struct service *reader, enum kernel_request request, uint64_t address,
			 uint32_t bytes)
{
	int result = reader->buffer.memory ? 0 : load_reader(reader);

	if (!result)
		result = service_run(reader, request, bytes, address) < 0 ? -EFAULT : 0;
	errno = -result;
	return result ? NULL : reader->buffer.memory;
}

void service_close(struct service *service)
{
	if (service->buffer.memory)
		close(service->program_fd);
	mapped_map_close(&service->buffer);
}
