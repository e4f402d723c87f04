/* For scripts/bench: prints the nanoseconds of CPU time that one call or one zone takes, their
 * number, and a session's result. Built with -finstrument-functions; uftrace runs the same file,
 * with its own hooks preloaded. */
#include "scenario.h"

static volatile long sink;

APART static long fib(long n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

UNTRACED static void print_cost(uint64_t started, long count)
{
	printf("%.2f %ld\n", (double)(now_ns(CLOCK_THREAD_CPUTIME_ID) - started) / (double)count,
	       count);
	if (bpfprof_active())
		stop_and_print();
}

UNTRACED static void calls(void)
{
	uint64_t started = now_ns(CLOCK_THREAD_CPUTIME_ID);
	long before = 1;
	long count = 1;

	sink = fib(number_argument(0));
	for (long n = 1; n < number_argument(0); n++) {
		long next = 1 + before + count;

		before = count;
		count = next;
	}
	print_cost(started, count);
}

/* The loop itself is counted too. */
UNTRACED static void zones(void)
{
	uint64_t started = now_ns(CLOCK_THREAD_CPUTIME_ID);
	long count = number_argument(0);

	for (long round = 0; round < count; round++) {
		BPFPROF_ZONE("server", "handle_request");

		sink = round;
	}
	print_cost(started, count);
}

UNTRACED int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { SCENARIO(calls), SCENARIO(zones) };

	return argc > 1 ? RUN_SCENARIO(scenarios, argv) : 2;
}
