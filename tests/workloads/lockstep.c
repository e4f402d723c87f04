/* lockstep PERIOD_NS MS: the first quarter of each period by the clock is in `early`, and the rest
 * in `late`. It prints the CPU time of each, in nanoseconds. */
#include "work.h"

INLINE long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

INLINE long spin_until(long end)
{
	long start = now(CLOCK_THREAD_CPUTIME_ID);

	while (now(CLOCK_MONOTONIC) < end)
		continue;
	return now(CLOCK_THREAD_CPUTIME_ID) - start;
}

FRAME long early(long end)
{
	return spin_until(end);
}

FRAME long late(long end)
{
	return spin_until(end);
}

int main(int argc, char **argv)
{
	long early_ns = 0;
	long late_ns = 0;

	must(argc == 3, "usage");
	for (long period = number(argv[1]); early_ns + late_ns < number(argv[2]) * 1000000;) {
		long start = now(CLOCK_MONOTONIC) / period * period;

		early_ns += early(start + period / 4);
		late_ns += late(start + period);
	}
	printf("%ld %ld\n", early_ns, late_ns);
	return 0;
}
