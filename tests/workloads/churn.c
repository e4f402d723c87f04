/* churn: four threads start and join short threads without pause, until the hold is released. */
#include <pthread.h>
#include <stdatomic.h>

#include "work.h"

enum {
	STARTERS = 4,
};

static atomic_bool stopping;

static void *end_at_once(void *unused)
{
	return unused;
}

static void *start_threads(void *unused)
{
	while (!stopping) {
		pthread_t thread;

		must(!pthread_create(&thread, NULL, end_at_once, NULL), "pthread_create");
		pthread_join(thread, NULL);
	}
	return unused;
}

int main(void)
{
	pthread_t starters[STARTERS];

	for (int index = 0; index < STARTERS; index++)
		must(!pthread_create(&starters[index], NULL, start_threads, NULL),
		     "pthread_create");
	hold();
	stopping = true;
	for (int index = 0; index < STARTERS; index++)
		pthread_join(starters[index], NULL);
	return 0;
}
