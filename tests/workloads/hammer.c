/* hammer THREADS CALLS: each thread, on a CPU of its own, calls getppid that many times, with the
 * arguments: the call's index, the thread's index, HAMMER_MARK, and a string. With HAMMER_TIME set,
 * it then prints the CPU time of one call, in nanoseconds. */
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include "work.h"

#define HAMMER_MARK 0x5ca1ab1eL

enum {
	MAX_THREADS = 64,
};

static long calls;
static pthread_barrier_t start;

static void move_to_nth_cpu(long nth)
{
	cpu_set_t allowed;
	cpu_set_t chosen;

	must(!sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
	nth %= CPU_COUNT(&allowed);
	CPU_ZERO(&chosen);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed) && !nth--)
			CPU_SET(cpu, &chosen);
	}
	must(!sched_setaffinity(0, sizeof(chosen), &chosen), "sched_setaffinity");
}

static void *hammer(void *thread)
{
	char text[] = "hammer and nail";

	move_to_nth_cpu((long)thread);
	pthread_barrier_wait(&start);
	for (long call = 0; call < calls; call++)
		syscall(SYS_getppid, call, thread, HAMMER_MARK, text);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long count = argc == 3 ? number(argv[1]) : 0;
	struct timespec used;

	must(count > 0 && count <= MAX_THREADS, "usage");
	calls = number(argv[2]);
	pthread_barrier_init(&start, NULL, count);
	hold();
	for (long thread = 0; thread < count; thread++)
		must(!pthread_create(&threads[thread], NULL, hammer, (void *)thread), "thread");
	for (long thread = 0; thread < count; thread++)
		pthread_join(threads[thread], NULL);
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	if (getenv("HAMMER_TIME"))
		printf("%.1f ns\n", ((double)used.tv_sec * 1e9 + (double)used.tv_nsec) /
					    (double)(count * calls));
	return 0;
}
