#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

/* CLOCK_MONOTONIC in nanoseconds, as this process sees it. */
uint64_t clock_now(void);

uint64_t clock_unix_now(void);

/* Add this to a kernel timestamp to get wall-clock time. It changes whenever the machine is
 * suspended or the clock is set. */
int64_t clock_unix_offset(void);

/* How far CLOCK_TAI is ahead of the wall clock: whole seconds. */
int64_t clock_tai_offset(void);

/* What a time namespace adds to clock_now(). The kernel's timestamps lack it. */
int64_t clock_namespace_offset(void);

/* For poll(): rounded up, and 0 once the deadline has passed. */
int clock_ms_until(uint64_t deadline);

static inline struct timespec clock_to_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
}

static inline uint64_t clock_from_timespec(struct timespec time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}
