/* Loads side walkers beside the recorder's programs, and tells them of processes. One thread at a
 * time. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "bpf/abi/control.h"
#include "bpf/abi/side_stack.h"

struct bpf_object;

/* Set the first two, which are borrowed, in a zeroed one. */
struct side_walkers {
	const struct bpf_object *recorder;
	struct counters *counters;

	/* NULL until loaded. */
	struct bpf_object *objects[SIDE_WALKER_COUNT];
	/* The errno of a load that failed. */
	int refusals[SIDE_WALKER_COUNT];
};

/* Of the object's programs, it loads those whose namesakes the recorder has loaded. Its maps that
 * have namesakes there are the same maps. Later calls give the first one's result. */
int side_walkers_load(struct side_walkers *walkers, enum side_walker walker, struct slice object,
		      struct error *err);

/* These two need the walker loaded. A process that does not fit gets no side stacks. */
void side_walkers_add(struct side_walkers *walkers, enum side_walker walker, uint32_t space_id,
		      const struct side_process *process);
void side_walkers_remove(struct side_walkers *walkers, enum side_walker walker, uint32_t space_id);

void side_walkers_free(struct side_walkers *walkers);
