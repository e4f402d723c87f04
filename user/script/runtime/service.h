/* What the interpreter needs and no system call does: small BPF programs that are run on request.
 */
#pragma once

#include "script/runtime/shared.h"

/* One program, and the memory that it works on. A zeroed one is loaded when first needed. */
struct service {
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
};

/* Reads up to SCRIPT_TEXT_BYTES, which stay valid until the next call. On failure it returns NULL,
 * and errno is EFAULT for a bad address. */
const void *service_read(struct service *reader, enum kernel_request request, uint64_t address,
			 uint32_t bytes);

/* Adds a number to an element, or merges a statistic into it, while events do the same. A merger
 * serves one map. Fails with -ENOENT if the key is absent. */
int service_merge(struct service *merger, const struct global_plan *array, int map_fd,
		  const void *key, const void *change);

void service_close(struct service *service);
