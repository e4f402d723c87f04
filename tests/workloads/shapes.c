/* Functions whose shape a compiler's options change. Each `shaped_` one is called six times, with 1
 * to 6, and returns twice its first argument. */
#include "work.h"

static volatile long sink;

FRAME __attribute__((cold)) long rarely(long n)
{
	return n + sink;
}

FRAME long identity(long n)
{
	return n;
}

static long (*volatile pointer)(long) = identity;

FRAME long shaped_sum_and_jump(long n, long again, long (*next)(long))
{
	return next(n + again);
}

FRAME long shaped_cold_case(long n)
{
	switch (n) {
	case 1:
		return sink + 2;
	case 2:
		return sink * 3 + 4;
	case 3:
		return rarely(5) + 1;
	case 4:
		return 8 - sink;
	case 5:
		return sink ^ 10;
	case 6:
		return sink / 3 + 12;
	default:
		return 0;
	}
}

FRAME long shaped_loop_at_entry(long n, long total, volatile long *out)
{
	do {
		*out = 0;
		total += 2;
	} while (--n);
	return total;
}

FRAME long shaped_indirect_call(long n)
{
	return pointer(n) * 2;
}

FRAME long shaped_wrapper(long n)
{
	static const char *volatile text = "twelve bytes";

	return (long)strnlen(text, 2 * n);
}

int main(void)
{
	long sum = 0;

	for (volatile long n = 1; n <= 6; n++) {
		sum += shaped_sum_and_jump(n, n, pointer);
		sum += shaped_cold_case(n);
		sum += shaped_loop_at_entry(n, sink, &sink);
		sum += shaped_indirect_call(n);
		sum += shaped_wrapper(n);
	}
	printf("%ld\n", sum);
	return 0;
}
