/* The CPU's cycle counter, which costs a third of what clock_gettime() does. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

/* The counter and CLOCK_MONOTONIC at one instant. */
struct clock_pair {
	uint64_t ticks;
	uint64_t ns;
};

static inline uint64_t ticks_now(void)
{
#if defined(__x86_64__)
	return __builtin_ia32_rdtsc();
#else
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#endif
}

/* Whether the counter is stable, synchronized across CPUs, and readable from user space. */
bool ticks_are_usable(void);

struct clock_pair ticks_and_clock(void);

/* Measures the counter's rate since `start`, first waiting until that is long enough ago. */
double ticks_per_ns(struct clock_pair start);
