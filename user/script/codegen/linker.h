/* Joins generated functions and routines into one program, and has the kernel load it. */
#pragma once

#include "probe/assembler.h"
#include "script/runtime/runtime.h"

enum {
	/* Placeholder descriptors, for maps whose size is known only after code generation. */
	FUTURE_CONSTANTS_FD = -1,
	FUTURE_FRAMES_FD = -2,
};

/* Generated code, or else a routine. */
struct unit {
	struct code *code;
	const struct routine *routine;
	/* A routine that takes the program's context is verified as a part of its caller. */
	bool takes_context;
};

struct link_job {
	const struct program_request *request;
	const struct unit *units;
	size_t unit_count;
	/* Where the program starts, and what script_run calls. */
	uint32_t main_unit;
	uint32_t run_unit;
	int constants_fd;
	int frames_fd;
	bool verbose;
};

/* Leaves out the units that nothing calls. Returns the program's descriptor. */
int link_and_load(const struct link_job *job, struct error *err);
