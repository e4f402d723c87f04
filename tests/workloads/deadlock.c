/* deadlock [BYSTANDERS]: two threads take two mutexes in opposite orders, and deadlock. Others then
 * queue for the first mutex. */
#include <pthread.h>
#include <sys/prctl.h>

#include "work.h"

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t each_has_one;

FRAME void *deposit(void *unused)
{
	prctl(PR_SET_NAME, "teller");
	pthread_mutex_lock(&accounts);
	pthread_barrier_wait(&each_has_one);
	pthread_mutex_lock(&ledger);
	return unused;
}

FRAME void *audit(void *unused)
{
	prctl(PR_SET_NAME, "auditor");
	pthread_mutex_lock(&ledger);
	pthread_barrier_wait(&each_has_one);
	pthread_mutex_lock(&accounts);
	return unused;
}

FRAME void *queue_up(void *unused)
{
	prctl(PR_SET_NAME, "bystander");
	pthread_mutex_lock(&accounts);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	pthread_barrier_init(&each_has_one, NULL, 3);
	must(!pthread_create(&thread, NULL, deposit, NULL), "pthread_create");
	must(!pthread_create(&thread, NULL, audit, NULL), "pthread_create");
	pthread_barrier_wait(&each_has_one);
	for (long left = argc > 1 ? number(argv[1]) : 0; left; left--)
		must(!pthread_create(&thread, NULL, queue_up, NULL), "pthread_create");
	hold();
	return pthread_join(thread, NULL);
}
