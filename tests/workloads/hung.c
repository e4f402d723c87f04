/* hung COUNT [BYTES]: COUNT threads, each with BYTES on its stack, block for good on a lock that
 * the main thread has taken. Then the main thread holds. */
#include <pthread.h>
#include <sys/prctl.h>

#include "work.h"

static long frame_bytes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

FRAME void take_lock(void)
{
	pthread_mutex_lock(&lock);
	NO_TAIL_CALL();
}

FRAME void *stuck(void *unused)
{
	char frame[frame_bytes + 1];

	memset(frame, 1, sizeof(frame));
	__asm__ volatile("" : : "r"(frame) : "memory");
	prctl(PR_SET_NAME, "stuck");
	take_lock();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	must(argc > 1, "usage");
	frame_bytes = argc > 2 ? number(argv[2]) : 0;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	pthread_mutex_lock(&lock);
	for (long left = number(argv[1]); left; left--)
		must(!pthread_create(&thread, &attributes, stuck, NULL), "pthread_create");
	hold();
	return 0;
}
