/* sprawl threads|processes|libraries COUNT: makes that many, holds, and then runs each for a few
 * milliseconds. The libraries are copies of alpha.so, named ./0.so and so on. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

#include "tests/workloads/work.h"

enum {
	TURNS = 2,
	TURN_MS = 1,
	THREAD_STACK_BYTES = 64 << 10,
};

/* Its end lets everyone start. */
static int gate[2];

FRAME void *work(void *unused)
{
	char byte;

	must(!read(gate[0], &byte, 1), "read");
	for (int turn = 0; turn < TURNS; turn++) {
		spin_ms(TURN_MS);
		usleep(1000 * TURN_MS);
	}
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
	close(gate[1]);
	for (long index = 0; index < count; index++)
		pthread_join(threads[index], NULL);
}

static void run_processes(long count)
{
	while (count--) {
		pid_t child = fork();

		must(child >= 0, "fork");
		if (child)
			continue;
		close(gate[1]);
		work(NULL);
		exit(0);
	}
	hold();
	close(gate[1]);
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
		run_processes(count);
	else
		run_libraries(count);
	return 0;
}
