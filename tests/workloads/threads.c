/* threads ENDING MS NAME...: a thread for each NAME, which spins for MS in `worker`.
 * The threads exist, with their names, before the hold. ENDING is one of:
 *   join       the main thread waits for them
 *   main-exits the main thread exits before the hold
 *   late       the threads are created only after the hold
 *   rename     each then renames itself to "renamed", and spins in `after_rename`
 *   exec       the first then runs $EXEC with the argument MS */
#include <pthread.h>
#include <sys/prctl.h>

#include "work.h"

enum {
	MAX_THREADS = 64,
};

static const char *ending;
static char *duration;
static pthread_barrier_t barrier;
static pthread_t main_thread;

FRAME void after_rename(void)
{
	prctl(PR_SET_NAME, "renamed");
	spin_ms(number(duration));
}

FRAME void *worker(void *name)
{
	const char *next_program = getenv("EXEC");

	prctl(PR_SET_NAME, name);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	spin_ms(number(duration));
	if (!strcmp(ending, "rename"))
		after_rename();
	if (!strcmp(ending, "exec") && next_program)
		execl(next_program, "next", duration, NULL);
	return NULL;
}

static void *release_workers(void *after_main_thread)
{
	if (after_main_thread)
		pthread_join(main_thread, NULL);
	pthread_barrier_wait(&barrier);
	if (strcmp(ending, "late") != 0)
		hold();
	unsetenv("HOLD");
	pthread_barrier_wait(&barrier);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	int count = argc - 3;

	must(count > 0 && count < MAX_THREADS, "usage");
	ending = argv[1];
	duration = argv[2];
	main_thread = pthread_self();
	if (!strcmp(ending, "late"))
		hold();
	pthread_barrier_init(&barrier, NULL, count + 1);
	for (int index = 0; index < count; index++)
		must(!pthread_create(&threads[index], NULL, worker, argv[3 + index]),
		     "pthread_create");
	if (!strcmp(ending, "main-exits")) {
		must(!pthread_create(&threads[count], NULL, release_workers, &main_thread),
		     "pthread_create");
		pthread_exit(NULL);
	}
	release_workers(NULL);
	for (int index = 0; index < count; index++)
		pthread_join(threads[index], NULL);
	return 0;
}
