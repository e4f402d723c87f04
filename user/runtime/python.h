/* The parts of CPython's row, which python.c puts together. */
#pragma once

#include "bpf/runtimes/python.h"
#include "runtime/side_runtime.h"

/* Versions are as in PY_VERSION_HEX. `runtime` is the start of _PyRuntime, which lies at `address`.
 */
int python_find_layout(uint32_t version, struct slice runtime, uint64_t address,
		       struct python_layout *layout, struct error *err);

bool python_walk(const struct side_process *process, const struct side_request *request,
		 struct side_memory *memory, struct side_stack_record *stack);

void python_name_frame(const struct side_definition *definition, uint32_t position,
		       struct side_name *name);
