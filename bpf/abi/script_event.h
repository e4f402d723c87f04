/* How a program written in C runs a script's handlers. */
#pragma once

#include "bpf/abi/types.h"

enum {
	SCRIPT_EVENT_VALUES = 16,
	SCRIPT_CONSTANTS = 4,
	/* The upper limit of MAXSTRINGLEN. */
	SCRIPT_TEXT_BYTES = 4096,
	/* Not real BPF helpers: the linker rewrites these calls. */
	SCRIPT_RUN_HELPER = 0x7fff0000,
	SCRIPT_CONSTANT_HELPER = 0x7fff0010,
};

struct script_event {
	/* runtime_first_site(handler) plus the site's index. Nothing runs for any other number. */
	__u64 site;
	/* The address of the task that pid() and the like describe. */
	__u64 subject;
	/* Set those that a handler reads; all of them if it calls __event_value() with a variable
	 * index. */
	__u64 values[SCRIPT_EVENT_VALUES];
};

/* A string as routines see it. It may be far shorter, but this much can always be addressed. */
struct script_text {
	char bytes[SCRIPT_TEXT_BYTES];
};

#ifdef __bpf__
/* A function that is kept for linking, instead of being loaded. It is either a program's entry,
 * or takes up to five integers and pointers to structs; those may be NULL. */
#define SCRIPT_ROUTINE SEC("script_routine")

/* The verifier walks the handlers again for each call that it meets, so keep those few. */
static long (*const script_run)(void *context,
				struct script_event *event) = (void *)SCRIPT_RUN_HELPER;

/* One of program_request.constants; the index must be a literal. */
#define script_constant(index) (((__u32(*)(void))(long)(SCRIPT_CONSTANT_HELPER + (index)))())
#endif
