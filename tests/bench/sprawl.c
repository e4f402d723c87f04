/* sprawl threads|processes|libraries COUNT: makes that many, holds, and then runs each for a few
 * milliseconds, four at a time. The libraries are copies of alpha.so, named ./0.so and so on.
 *
 * sprawl contention COUNT: processes, all at once. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/workloads/work.h"

enum {
	AT_ONCE = 4,
	TURNS = 2,
	TURN_MS = 1,
	THREAD_STACK_BYTES = 64 << 10,
};

/* Holds a byte for each that may start. */
static int gate[2];

static void let_start(size_t count)
{
	must(write(gate[1], "....", count) == (ssize_t)count, "write");
}

FRAME void *work(void *unused)
{
	char byte;

	must(read(gate[0], &byte, 1) == 1, "read");
	for (int turn = 0; turn < TURNS; turn++) {
		spin_ms(TURN_MS);
		usleep(1000 * TURN_MS);
	}
	let_start(1);
	return unused;
}

static void run_threads(long count)
{
	pthread_t threads[count];
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES + PTHREAD_STACK_MIN);
	for (long index = 0; index < count; index++)
		must(!pthread_create(&threads[index], &attributes, work, NULL), "pthread_create");
	hold();
	let_start(AT_ONCE);
	for (long index = 0; index < count; index++)
		pthread_join(threads[index], NULL);
}

static void run_processes(long count, long at_once)
{
	while (count--) {
		pid_t child = fork();

		must(child >= 0, "fork");
		if (child)
			continue;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		work(NULL);
		exit(0);
	}
	hold();
	for (long started = 0; started < at_once; started++)
		let_start(1);
	while (wait(NULL) > 0)
		continue;
}

static void run_libraries(long count)
{
	void (*functions[count])(long ms);

	for (long index = 0; index < count; index++) {
		char path[32];
		void *library;

		snprintf(path, sizeof(path), "./%ld.so", index);
		library = dlopen(path, RTLD_NOW);
		must(library, path);
		functions[index] = dlsym(library, "alpha_work");
	}
	hold();
	for (long index = 0; index < count; index++)
		functions[index]((long)TURNS * TURN_MS);
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? number(argv[2]) : 0;

	must(count > 0 && !pipe(gate), "usage");
	if (!strcmp(argv[1], "threads"))
		run_threads(count);
	else if (!strcmp(argv[1], "processes"))
		run_processes(count, AT_ONCE);
	else if (!strcmp(argv[1], "contention"))
		run_processes(count, count);
	else
		run_libraries(count);
	return 0;
}
