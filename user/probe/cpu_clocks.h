/* One clock event on each CPU, which runs the sampler and reports every code mapping made there.
 * CPUs that come online later get theirs within a second. */
#pragma once

#include <linux/perf_event.h>

#include "probe/drain.h"

enum {
	CPU_SOFTWARE_EVENTS = 2,
};

/* A further event on each CPU, which only runs a program. */
struct software_event {
	enum perf_sw_ids id;
	uint64_t period;
	/* Borrowed. The event is left out if this is negative. */
	int program_fd;
};

struct cpu_clocks;

/* Adds its rings to the drain, which must stop before this is freed. `program_fd` is borrowed.
 * With a period of 0 there are only the mappings. */
struct cpu_clocks *cpu_clocks_open(struct drain *drain, uint64_t period_ns, int program_fd,
				   const struct software_event events[CPU_SOFTWARE_EVENTS],
				   struct error *err);

/* Call before the drain starts. */
void cpu_clocks_enable(struct cpu_clocks *clocks);

void cpu_clocks_free(struct cpu_clocks *clocks);
