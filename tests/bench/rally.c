/* rally: prints its partner's pid. For each COUNT read, the two then pass a byte back and forth
 * COUNT times on one CPU, and it prints the nanoseconds that took. */
#include <sys/wait.h>

#include "bench.h"

FRAME void serve(int from, int to, long count)
{
	char byte = 0;

	while (count--)
		must(write(to, &byte, 1) == 1 && read(from, &byte, 1) == 1, "serve");
}

FRAME void answer(int from, int to)
{
	char byte;

	while (read(from, &byte, 1) == 1)
		must(write(to, &byte, 1) == 1, "answer");
}

int main(void)
{
	int ping[2];
	int pong[2];
	pid_t partner;

	must(!pipe(ping) && !pipe(pong), "pipe");
	stay_on_this_cpu();
	partner = fork();
	must(partner >= 0, "fork");
	if (!partner) {
		close(ping[1]);
		answer(ping[0], pong[1]);
		return 0;
	}
	printf("%d\n", partner);
	for (long count; (count = next_request());) {
		long started = now_ns();

		serve(pong[0], ping[1], count);
		printf("%ld\n", now_ns() - started);
	}
	close(ping[1]);
	wait(NULL);
	return 0;
}
