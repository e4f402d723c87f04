/* Keeps each traced process's mappings, and its mapping table in the kernel, up to date. */
#pragma once

#include "code/images.h"
#include "code/interpreters.h"
#include "code/jit_code.h"

struct process_code {
	struct address_space space;
	struct file_origin origin;
	struct process_interpreter interpreter;
	/* The kernel's number for the address space; 0 in the middle of an exec. */
	uint32_t space_id;
	/* Changes with every mapping, and is never the same for two processes. */
	uint64_t version;
	uint64_t anonymous_digest;
	uint64_t first_seen;

	/* Mappings may be missing, so /proc must be read before the next stack. */
	bool incomplete;
	uint64_t last_read_time;
	/* A stack has passed through some. */
	bool has_anonymous_code;
	bool published;
	/* Until then, the kernel may walk with the mapping table that an ancestor had at the fork.
	 */
	bool is_forked;
	/* A stack has used a mapping that the kernel's mapping table may lack. */
	bool mappings_outdated;
};

/* What all processes share. Set `images.tables`, `images.warner` and `clock_offset` in a zeroed
 * one. */
struct code_tracker {
	struct image_cache images;
	struct jit_tracker jit;
	struct interpreters interpreters;
	/* Subtracted from clock_now() to give event times. */
	int64_t clock_offset;
	/* Of the event that is being translated. */
	uint64_t time;
	uint64_t last_version;
	bool refusal_told;
};

/* Call about once a second: lets go of what has ended. */
void code_tracker_tidy(struct code_tracker *tracker);

/* Call after the last stack: gets the names and lines that are still to come, in a few seconds. */
void code_tracker_finish(struct code_tracker *tracker, uint64_t recorded_ns);

void code_tracker_free(struct code_tracker *tracker);

/* For a process whose mappings are not known yet. `parent` may be NULL. */
void process_code_init(struct code_tracker *tracker, struct process_code *code, pid_t pid,
		       const struct process_code *parent, uint32_t space_id);

/* Reads /proc now if mappings may be missing; by the first stack the process may be gone. */
void process_code_complete(struct code_tracker *tracker, struct process_code *code);

/* Gives a child that was just forked its parent's mappings. */
void process_code_inherit(struct code_tracker *tracker, struct process_code *code,
			  struct process_code *parent);

void process_code_map(struct code_tracker *tracker, struct process_code *code,
		      const struct code_mapping *mapping);

/* At an exec, and when the process is gone. */
void process_code_clear(struct code_tracker *tracker, struct process_code *code);

/* The mapping that holds the address, with its image loaded, or NULL. Valid until the next call. */
const struct mapping *process_code_find(struct code_tracker *tracker, struct process_code *code,
					uint64_t address);

/* Call after the kernel failed to finish a walk: gives it whatever it may have lacked. */
void process_code_publish(struct code_tracker *tracker, struct process_code *code);
