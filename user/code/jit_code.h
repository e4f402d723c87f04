/* Names the frames in code that processes generate. One thread at a time.
 *
 * A map has no times, but its file has: lines are taken when the events reach the time of their
 * writing. A frame that no line names yet gets its name when one does, as Java's do at its exit. */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"

struct code_tracker;
struct process_code;

/* A zeroed one is empty. */
struct jit_tracker {
	/* By the process's anonymous digest. */
	struct hash_map processes;
	/* The one that frames were last added to. */
	struct catalog *catalog;
	unsigned hints_given;
	unsigned warnings_given;
};

/* Call before each stack of a process. Returns whether addresses may have changed their names. */
bool jit_catch_up(struct code_tracker *tracker, const struct process_code *code);

/* `mapped_by` is the anonymous digest of the process that mapped the code: a fork's parent. */
uint32_t jit_frame_at(struct code_tracker *tracker, struct catalog *catalog,
		      const struct process_code *code, uint64_t mapped_by, uint64_t address);

/* Whether its generated code is known to keep no frame pointers, so that a walk through it is
 * wrong.
 */
bool jit_may_skip_callers(struct code_tracker *tracker, const struct process_code *code);

/* At an exec, and when the process is gone. */
void jit_end_process(struct code_tracker *tracker, const struct process_code *code);

/* Names what can be named by now, and lets go of processes that have ended. At the recording's end
 * it takes up to a second, and warns of what has no name. */
void jit_tidy(struct code_tracker *tracker, bool is_end);

void jit_tracker_free(struct jit_tracker *jit);
