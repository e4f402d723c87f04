/* What a runtime supplies if it keeps its calls in a side stack. See bpf/abi/side_stack.h. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "binary/elf_file.h"
#include "bpf/abi/side_stack.h"

/* Of one file that holds an interpreter. Addresses are the file's own. */
struct side_description {
	/* All but the bias. */
	struct side_process process;
	/* The native function that has one call for each entry frame. */
	uint64_t entry_function;
	/* Where that jumps out of itself, sorted: a compiler may have moved its rare parts. */
	VECTOR(struct side_jump { uint64_t target; }) entry_jumps;
};

/* The texts are valid UTF-8 unless the program's own were not. */
struct side_name {
	struct buffer function;
	struct buffer file;
	/* 0 if unknown. */
	uint32_t line;
	/* The outermost of these in a stack is what an event loop runs as a task. */
	bool is_coroutine;
};

/* For walking in user space. Embed one, and get back to the whole with CONTAINER_OF. */
struct side_memory {
	/* Returns whether it read all the bytes. */
	bool (*read)(struct side_memory *memory, void *to, size_t size, uint64_t address);
	/* Called for each frame, before the walk returns. */
	void (*define)(struct side_memory *memory, const struct side_definition *definition,
		       size_t size);
};

struct side_runtime {
	enum side_walker walker;
	/* For messages. */
	const char *name;
	/* A program or a library whose path holds this is likely to be the runtime. Its walker is
	 * then loaded before the recording starts, and otherwise when it is detected. */
	const char *usual_file;
	/* The resource for the lock that lets one thread run at a time. */
	const char *lock_kind;
	const char *lock_name;

	/* The walker's BPF object. */
	struct slice (*object)(void);
	/* Fills in a zeroed description, or fails with the reason. */
	int (*describe)(const struct elf_file *file, struct side_description *description,
			struct error *err);
	/* What the walker does, for a thread that is not running. Returns whether it has frames. */
	bool (*walk)(const struct side_process *process, const struct side_request *request,
		     struct side_memory *memory, struct side_stack_record *stack);
	/* Fills in a zeroed name, whose buffers the caller frees. */
	void (*name_frame)(const struct side_definition *definition, uint32_t position,
			   struct side_name *name);
};
