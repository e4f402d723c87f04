/* ping_pong COUNT: two processes on one CPU pass a byte back and forth COUNT times. */
#include <sched.h>
#include <sys/wait.h>

#include "work.h"

FRAME void play(int from, int to, long count)
{
	char byte;

	while (count--)
		must(read(from, &byte, 1) == 1 && write(to, &byte, 1) == 1, "play");
}

int main(int argc, char **argv)
{
	cpu_set_t one_cpu;
	int ping[2];
	int pong[2];

	must(argc == 2 && !pipe(ping) && !pipe(pong), "pipe");
	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	hold();
	if (!fork()) {
		play(ping[0], pong[1], number(argv[1]));
		return 0;
	}
	must(write(pong[1], "x", 1) == 1, "write");
	play(pong[0], ping[1], number(argv[1]));
	wait(NULL);
	return 0;
}
