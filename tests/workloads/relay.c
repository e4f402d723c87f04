/* relay LAPS: a thread on each CPU, and at least three; a byte goes round them LAPS times. */
#include <pthread.h>
#include <sched.h>

#include "work.h"

static int pipes[CPU_SETSIZE][2];
static cpu_set_t allowed;
static long runners;
static long laps;
static pthread_barrier_t placed;

static void move_to_cpu(long rank)
{
	cpu_set_t one_cpu;
	int cpu = -1;

	for (long left = rank % CPU_COUNT(&allowed); left >= 0;)
		left -= CPU_ISSET(++cpu, &allowed) != 0;
	CPU_ZERO(&one_cpu);
	CPU_SET(cpu, &one_cpu);
	must(!sched_setaffinity(0, sizeof(one_cpu), &one_cpu), "sched_setaffinity");
}

FRAME void take_baton(long rank)
{
	char baton;

	must(read(pipes[rank][0], &baton, 1) == 1, "read");
}

FRAME void pass_baton(long rank)
{
	must(write(pipes[(rank + 1) % runners][1], "b", 1) == 1, "write");
}

static void *run(void *own_pipe)
{
	long rank = (int(*)[2])own_pipe - pipes;
	char name[32];

	snprintf(name, sizeof(name), "runner %ld", rank);
	pthread_setname_np(pthread_self(), name);
	move_to_cpu(rank);
	pthread_barrier_wait(&placed);
	for (long lap = 0; lap < laps; lap++) {
		take_baton(rank);
		pass_baton(rank);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[CPU_SETSIZE];

	must(argc == 2 && !sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
	laps = number(argv[1]);
	runners = CPU_COUNT(&allowed) < 3 ? 3 : CPU_COUNT(&allowed);
	pthread_barrier_init(&placed, NULL, runners);
	hold();
	for (long rank = 0; rank < runners; rank++)
		must(!pipe(pipes[rank]), "pipe");
	must(write(pipes[0][1], "b", 1) == 1, "write");
	for (long rank = 0; rank < runners; rank++)
		must(!pthread_create(&threads[rank], NULL, run, pipes[rank]), "pthread_create");
	for (long rank = 0; rank < runners; rank++)
		pthread_join(threads[rank], NULL);
	return 0;
}
