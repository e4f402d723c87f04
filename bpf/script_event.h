/* How a program written in C runs a script's handlers. */
#pragma once

#include "bpf/types.h"

enum {
	SCRIPT_EVENT_VALUES = 8,
	/* Not a helper of the kernel's: the linker turns such a call into one to generated code. */
	SCRIPT_RUN_HELPER = 0x7fff0000,
};

struct script_event {
	/* runtime_first_site(handler) plus the site's index. Nothing runs for any other number. */
	__u64 site;
	/* The address of the task that pid() and its kin describe. */
	__u64 subject;
	/* Only those that a handler reads need be set. */
	__u64 values[SCRIPT_EVENT_VALUES];
};

#ifdef __bpf__
/* A function that is kept for linking, instead of being loaded. It is either a program's entry,
 * or takes up to five integers and pointers to structs; those may be NULL. */
#define SCRIPT_ROUTINE SEC("script_routine")

/* The verifier walks the handlers again for each call that it meets, so keep those few. */
static long (*const script_run)(void *context,
				struct script_event *event) = (void *)SCRIPT_RUN_HELPER;
#endif
