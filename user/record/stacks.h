/* Turns the addresses of a stack record into a named stack in the catalog, finishing the walk first
 * if the kernel deferred it. */
#pragma once

#include "bpf/abi/records.h"
#include "code/kernel_frames.h"
#include "code/process_code.h"
#include "unwind/finish.h"

enum {
	RECENT_STACKS = 4096,
};

struct resolved_stack {
	uint32_t stack;
	/* Only for a wake. */
	enum wake_source source;
};

struct recent_stack {
	uint64_t hash;
	struct resolved_stack resolved;
};

/* A user stack, root first, with the catalog's stack for each depth. */
struct stack_path {
	/* Of the process's code; 0 for no path. */
	uint64_t version;
	uint32_t base;
	size_t count;
	uint64_t addresses[UNWIND_MAX_FRAMES];
	uint32_t stacks[UNWIND_MAX_FRAMES];
};

/* Set the first three, and the first two of `kernel`, in a zeroed one. */
struct stack_resolver {
	struct catalog *catalog;
	struct code_tracker *tracker;
	size_t kernel_frame_limit;
	struct kernel_frames kernel;

	uint64_t walked_in_kernel;
	uint64_t finished_here;

	/* Image digest to module number. */
	struct hash_map modules;
	/* Producer to the copy that its next deferred record will use. */
	struct hash_map copies;
	struct user_stack user;
	/* A sample shares most of its callers with the one before. */
	struct stack_path last;
	/* Threads mostly sleep and wake where they did before. */
	struct recent_stack recent[RECENT_STACKS];
};

/* Takes a RECORD_CURSOR or a RECORD_STACK_PAGE. */
void stack_resolver_add_copy(struct stack_resolver *resolver, const struct record_header *record,
			     size_t size);

/* `code` is that of the process whose stack it is; NULL if that is not traced. */
struct resolved_stack stack_resolver_resolve(struct stack_resolver *resolver,
					     const struct stack_record *record,
					     struct process_code *code);

/* Call when the catalog is cleared. */
void stack_resolver_forget(struct stack_resolver *resolver);
void stack_resolver_free(struct stack_resolver *resolver);
