/* recursion DEPTH BYTES MS: spins below DEPTH frames of `descend`, each of BYTES. With WARM_UP, it
 * first spins in main until there is input. */
#include <poll.h>

#include "work.h"

FRAME void bottom(long ms)
{
	spin_ms(ms);
}

FRAME void descend(long depth, long bytes, long ms)
{
	char frame[bytes];

	memset(frame, (int)depth, sizeof(frame));
	if (depth > 1)
		descend(depth - 1, bytes, ms);
	else
		bottom(ms);
	__asm__ volatile("" : : "r"(frame) : "memory");
}

/* The same with a fixed size, for which the compiler keeps no frame pointer. */
FRAME void descend_1k(long depth, long ms)
{
	char frame[1024];

	memset(frame, (int)depth, sizeof(frame));
	if (depth > 1)
		descend_1k(depth - 1, ms);
	else
		bottom(ms);
	__asm__ volatile("" : : "r"(frame) : "memory");
}

int main(int argc, char **argv)
{
	must(argc == 4, "usage");
	/* A shallow start lets the kernel get its tables, without a megabyte to copy for each
	 * sample. */
	while (getenv("WARM_UP") && !poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0))
		spin_ms(10);
	if (number(argv[2]) == 1024)
		descend_1k(number(argv[1]), number(argv[3]));
	else
		descend(number(argv[1]), number(argv[2]), number(argv[3]));
	return 0;
}
