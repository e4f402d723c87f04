/* Small BPF programs that the interpreter runs on request, for what no system call does. */
#pragma once

#include "probe/assembler.h"
#include "script/runtime/shared.h"

/* One program, and the memory that it works on. A zeroed one is loaded when first needed. */
struct service {
	struct mapped_map buffer;
	int program_fd;
};

/* Makes the buffer, and starts the code by putting its address in `reg`. */
int service_begin(struct service *service, struct code *code, int reg, uint32_t buffer_bytes);

/* Frees the code. */
int service_load(struct service *service, struct code *code);

/* The program finds the arguments at R1. Returns its result, or a negative errno. */
int service_run(const struct service *service, uint64_t first, uint64_t second, uint64_t third);

enum kernel_request {
	READ_KERNEL_BYTES,
	READ_KERNEL_STRING,
	/* Reads bpfprof's own memory, as in SystemTap. */
	READ_USER_BYTES,
	READ_USER_STRING,
	READ_CURRENT_TASK,
};

/* Reads up to SCRIPT_TEXT_BYTES, which stay valid until the next call. On failure it returns NULL,
 * and errno is EFAULT for a bad address. */
const void *service_read(struct service *reader, enum kernel_request request, uint64_t address,
			 uint32_t bytes);

void service_close(struct service *service);
