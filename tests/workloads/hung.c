/* hung COUNT: COUNT threads block for good on a lock that the main thread holds, then it holds. */
#include <pthread.h>
#include <sys/prctl.h>

#include "work.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

FRAME void take_lock(void)
{
	pthread_mutex_lock(&lock);
	NO_TAIL_CALL();
}

FRAME void *stuck(void *unused)
{
	prctl(PR_SET_NAME, "stuck");
	take_lock();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	must(argc == 2, "usage");
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	pthread_mutex_lock(&lock);
	for (long left = number(argv[1]); left; left--)
		must(!pthread_create(&thread, &attributes, stuck, NULL), "pthread_create");
	hold();
	return 0;
}
