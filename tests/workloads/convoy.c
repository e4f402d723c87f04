/* Eight threads queue for one lock, beside an idle pool that one producer feeds now and then.
 * usage: convoy mutex|futex. The futex lock's names do not say what it is. */
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "work.h"

enum {
	THREADS = 8,
	ROUNDS = 8,
	POOL_THREADS = 12,
};

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static atomic_int turnstile;
static atomic_int jobs;
static atomic_int relays;
static bool uses_futex;

INLINE void futex(atomic_int *word, int operation, int value)
{
	syscall(SYS_futex, word, operation, value, NULL);
	NO_TAIL_CALL();
}

FRAME static void enter(void)
{
	while (atomic_exchange(&turnstile, 1))
		futex(&turnstile, FUTEX_WAIT_PRIVATE, 1);
}

FRAME static void leave(void)
{
	turnstile = 0;
	futex(&turnstile, FUTEX_WAKE_PRIVATE, 1);
}

FRAME static void write_ledger(void)
{
	usleep(10000);
	NO_TAIL_CALL();
}

FRAME static void *handle(void *unused)
{
	pthread_setname_np(pthread_self(), "request");
	for (int round = 0; round < ROUNDS; round++) {
		uses_futex ? enter() : (void)pthread_mutex_lock(&ledger);
		write_ledger();
		uses_futex ? leave() : (void)pthread_mutex_unlock(&ledger);
		usleep(1000);
	}
	return unused;
}

/* Each passes the wake-up on, as many queues do, so the pool's threads do wake one another. */
FRAME static void *await_job(void *unused)
{
	pthread_setname_np(pthread_self(), "pool");
	for (;;) {
		futex(&jobs, FUTEX_WAIT_PRIVATE, 0);
		if (relays-- > 0)
			futex(&jobs, FUTEX_WAKE_PRIVATE, 1);
	}
	return unused;
}

int main(int count, char **arguments)
{
	pthread_t threads[POOL_THREADS];

	uses_futex = count > 1 && !strcmp(arguments[1], "futex");
	for (int index = 0; index < POOL_THREADS; index++)
		pthread_create(&threads[index], NULL, await_job, NULL);
	for (int index = 0; index < THREADS; index++)
		pthread_create(&threads[index], NULL, handle, NULL);
	for (int index = 0; index < THREADS; index++) {
		usleep(60000);
		relays = 2;
		futex(&jobs, FUTEX_WAKE_PRIVATE, 1);
	}
	for (int index = 0; index < THREADS; index++)
		pthread_join(threads[index], NULL);
	return 0;
}
