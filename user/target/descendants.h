/* The processes that an attached target had started before the attach. */
#pragma once

#include "target/target.h"

struct found_process {
	pid_t pid;
	pid_t parent_pid;
	/* Borrowed. */
	int pidfd;
};

/* Returns 1 if it took the process, 0 if that was followed already, or a negative errno. */
typedef int descendant_taker(void *context, const struct found_process *descendant,
			     struct error *err);

/* Offers each descendant that we may inspect once, parents first. Call when the target's own new
 * children are followed. It lists again until nothing more is taken, so a process is either offered
 * or born of one that was taken. bpfprof and what it started are left out. */
int target_take_descendants(const struct target *target, descendant_taker *take, void *context,
			    struct error *err);
