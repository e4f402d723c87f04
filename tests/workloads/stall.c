/* stall BEFORE_MS AFTER_MS [COUNT]: a worker serves requests under a lock. After BEFORE_MS the
 * flusher keeps it waiting for 200 ms, COUNT times; AFTER_MS later the program ends. A third thread
 * is asleep all along. With HOLD, it waits for a byte before it ends. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "work.h"

enum {
	STALL_US = 200 * 1000,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_long asked;
static atomic_long served;

FRAME void handle_request(void)
{
	asked++;
	pthread_mutex_lock(&lock);
	served++;
	pthread_mutex_unlock(&lock);
	burn(300000);
}

FRAME void *worker(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	while (!usleep(2000))
		handle_request();
	return unused;
}

FRAME void *sleeper(void *unused)
{
	prctl(PR_SET_NAME, "sleeper");
	pause();
	return unused;
}

FRAME void flush_log(void)
{
	pthread_mutex_lock(&lock);
	while (asked == served)
		usleep(500);
	usleep(STALL_US);
	pthread_mutex_unlock(&lock);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	pthread_t thread;

	must(argc >= 3, "usage");
	prctl(PR_SET_NAME, "flusher");
	must(!pthread_create(&thread, NULL, sleeper, NULL), "pthread_create");
	must(!pthread_create(&thread, NULL, worker, NULL), "pthread_create");
	usleep(number(argv[1]) * 1000);
	for (long left = argc > 3 ? number(argv[3]) : 1; left; left--) {
		flush_log();
		while (asked != served)
			usleep(500);
	}
	/* The stalled round ends only with the worker's next sleep. */
	for (long next = asked + 1; asked < next;)
		usleep(500);
	usleep(number(argv[2]) * 1000);
	hold();
	return 0;
}
