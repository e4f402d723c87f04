/* unwinder [ROUNDS]: every other call of `buy` throws, more often than @entry has room for open
 * calls. `forgive` catches, and returns from its cold part. Then a thread is cancelled in `read`.
 */
#include <cstdio>
#include <cstdlib>
#include <pthread.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))

static int caught, cleaned_up;

struct guard {
	~guard()
	{
		cleaned_up++;
	}
};

namespace shop
{
FRAME int buy(int round)
{
	guard held;

	if (round & 1)
		throw round;
	return round + 1;
}

FRAME int forgive(int round)
{
	try {
		return buy(round);
	} catch (int thrown) {
		caught++;
		return thrown + 2;
	}
}

FRAME void *wait_for_ever(void *ready)
{
	guard held;
	int ends[2];
	char byte;

	pthread_barrier_wait(static_cast<pthread_barrier_t *>(ready));
	return pipe(ends) || read(ends[0], &byte, 1) ? nullptr : ready;
}
} // namespace shop

FRAME int sell(int round)
{
	if (round < 0)
		throw round;
	return round;
}

/* Its jump ends in an exception, and then the same call goes straight to `sell`. */
extern "C" FRAME int resell(int round)
{
	return sell(-round);
}

static void dispatch()
{
	int (*volatile const table[])(int) = { resell, sell };

	for (volatile int index = 0; index < 2; index = index + 1) {
		try {
			printf("sold %d\n", table[index](7));
		} catch (int) {
			puts("unsold");
		}
	}
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], nullptr, 10) : 20000;
	pthread_barrier_t ready;
	pthread_t thread;
	volatile int sink = 0;

	if (!rounds)
		dispatch();
	for (int round = 0; round < rounds; round++)
		sink = shop::forgive(round);
	pthread_barrier_init(&ready, nullptr, 2);
	pthread_create(&thread, nullptr, shop::wait_for_ever, &ready);
	pthread_barrier_wait(&ready);
	pthread_cancel(thread);
	pthread_join(thread, nullptr);
	printf("caught %d, cleaned up %d\n", caught, cleaned_up);
	return sink < 0;
}
