/* When the handlers that are interpreted run: in a phase of the session, or on a timer. */
#pragma once

#include "script/points/point.h"
#include "script/runtime/runtime.h"

struct schedule {
	struct runtime *runtime;
	VECTOR(struct scheduled_site) sites;
};

void schedule_init(struct schedule *schedule, const struct ir_program *program,
		   struct runtime *runtime);

/* Runs the begin, end or error handlers, by rising number. Begin handlers stop once the script is
 * over, and end handlers once it has failed. */
void schedule_run_phase(struct schedule *schedule, enum session_phase phase);

void schedule_start_timers(struct schedule *schedule, uint64_t now);

/* Runs the timers that were due by `now`, and returns when the next is; UINT64_MAX for never. */
uint64_t schedule_run_timers(struct schedule *schedule, uint64_t now);

void schedule_free(struct schedule *schedule);
