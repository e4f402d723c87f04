/* What the interpreter needs the kernel for, done by a small BPF program that is run on request. */
#pragma once

#include "script/runtime/shared.h"

/* A zeroed one is ready; the program is loaded when first needed. */
struct kernel_memory {
	struct mapped_map buffer;
	int program_fd;
};

enum kernel_request {
	READ_KERNEL_BYTES,
	READ_KERNEL_STRING,
	/* This process's own, as in SystemTap. */
	READ_USER_BYTES,
	READ_USER_STRING,
	READ_CURRENT_TASK,
	KERNEL_REQUEST_COUNT,
};

/* Reads up to SCRIPT_TEXT_BYTES, which stay valid until the next call. On failure it returns NULL,
 * and errno is EFAULT for a bad address. */
const void *kernel_memory_read(struct kernel_memory *memory, enum kernel_request request,
			       uint64_t address, uint32_t bytes);

void kernel_memory_close(struct kernel_memory *memory);
