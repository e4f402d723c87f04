/* Finds the interpreter in each process as it is mapped, and has its side stacks walked from then
 * on. One thread at a time. */
#pragma once

#include "code/images.h"
#include "probe/side_walkers.h"

/* A file that holds an interpreter. It lasts as long as the recording. */
struct interpreter {
	const struct runtime *runtime;
	struct module_id module;
	struct side_description description;
	/* Otherwise its processes keep their native stacks. */
	bool is_walked;
};

/* A zeroed one is none. */
struct process_interpreter {
	const struct interpreter *file;
	uint64_t bias;
	/* The address space under which the walker knows it, or 0. */
	uint32_t published_space;
	/* Of the lock that lets one thread run at a time; 0 until a side stack tells it. */
	uint64_t lock_address;
};

/* Set the first two in a zeroed one. With no `warner` it does nothing. */
struct interpreters {
	const struct warner *warner;
	/* NULL without BPF. */
	struct side_walkers *walkers;

	/* By the image's digest. */
	struct hash_map files;
};

/* Call for each new mapping. A process keeps its first interpreter. */
void interpreters_notice(struct interpreters *interpreters, struct process_interpreter *process,
			 const struct file_origin *origin, const struct code_mapping *reported,
			 const struct mapping *mapping);

/* Call when the process has an interpreter or an address space that is new; 0 for no space. */
void interpreters_publish(struct interpreters *interpreters, struct process_interpreter *process,
			  uint32_t space_id);

/* The runtime whose lock holds the futex, or NULL. */
static inline const struct side_runtime *
process_interpreter_of_futex(const struct process_interpreter *process, uint64_t address)
{
	return process->file && address - process->lock_address < SIDE_LOCK_BYTES
		       ? process->file->runtime->side
		       : NULL;
}

/* What its walker needs. */
struct side_process process_interpreter_layout(const struct process_interpreter *process);

void interpreters_free(struct interpreters *interpreters);
