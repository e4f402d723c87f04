/* Turns a session's ring into a trace. */
#pragma once

#include "lib/output.h"
#include "lib/tracer.h"

struct flush_request {
	/* No thread records into it any more. */
	struct tracer *tracer;
	const struct output *output;
	/* When the session ended. */
	uint64_t end_ns;
	/* Demangling needs a large stack. */
	bool may_demangle;

	/* Gets the counts. */
	struct bpfprof_result *result;
	int error;
};

void flush_trace(struct flush_request *request);
