/* Names traced functions when a trace is written, each once. Out of memory, names get worse. */
#pragma once

#include "lib/tracer.h"

/* Zero it, then set the first two members. */
struct function_names {
	const struct tracer *tracer;
	bool may_demangle;

	/* An open-addressed table. */
	struct function_name *entries;
	size_t count;
	size_t capacity;
	struct named_module *modules;
};

/* For the subject of a call's record. The name is valid until `names` is freed. */
const char *function_names_get(struct function_names *names, uint64_t function);

void function_names_free(struct function_names *names);
