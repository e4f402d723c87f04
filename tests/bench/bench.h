/* What the benchmarks' programs share. Most do a batch of work for each number that they read, so
 * that one profiler after another can attach to the same process. */
#pragma once

#include <sched.h>

#include "tests/workloads/work.h"

INLINE long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

INLINE void stay_on_this_cpu(void)
{
	cpu_set_t one_cpu;

	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	must(!sched_setaffinity(0, sizeof(one_cpu), &one_cpu), "sched_setaffinity");
}

/* Sends what has been printed. Returns 0 at the end of the input. */
INLINE long next_request(void)
{
	char line[32];

	must(!fflush(stdout), "fflush");
	return fgets(line, sizeof(line), stdin) ? number(line) : 0;
}
