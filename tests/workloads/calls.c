/* calls N [thread|child|both]: for scripts to probe. `rounds` runs in the main thread, and again
 * in a new thread or a forked child. Each of its N rounds:
 *   calls `add` three times through `left`, and once through `right`
 *   passes the marks test:round, test:shapes and, while that is enabled, test:guarded
 *   makes the system call lseek(1000 + round, 7, SEEK_CUR), which fails */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): <sys/sdt.h> reads it. */

#include <pthread.h>
#include <sys/sdt.h>
#include <sys/wait.h>

#include "work.h"

#define SEMAPHORE(name) \
	volatile unsigned short test_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(round);
SEMAPHORE(shapes);
SEMAPHORE(guarded);

static long count;
int setting = -40;
short table[] = { -1, -2, -3, -4 };

FRAME long add(long a, int b, long c, long d, long e, long f, long g, long h, long i)
{
	return a + b + c + d + e + f + g + h + i;
}

FRAME void left(long round)
{
	for (int time = 0; time < 3; time++)
		add(round, -2, 3, 4, 5, 6, 7, 8, 9);
	NO_TAIL_CALL();
}

FRAME void right(long round)
{
	add(round, -2, 3, 4, 5, 6, 7, 8, 9);
	NO_TAIL_CALL();
}

FRAME void pass_marks(long round)
{
	volatile signed char on_stack = -7;

	STAP_PROBE2(test, round, round, "text");
	STAP_PROBE5(test, shapes, -5, on_stack, setting, table[round & 3], (unsigned int)-1);
	if (test_guarded_semaphore)
		STAP_PROBE(test, guarded);
}

FRAME void *rounds(void *unused)
{
	for (long round = 0; round < count; round++) {
		left(round);
		right(round);
		pass_marks(round);
		lseek((int)(1000 + round), 7, SEEK_CUR);
	}
	return unused;
}

int main(int argc, char **argv)
{
	const char *others = argc > 2 ? argv[2] : "";
	pthread_t thread;

	must(argc > 1, "usage");
	count = number(argv[1]);
	hold();
	rounds(NULL);
	if (!strcmp(others, "thread") || !strcmp(others, "both"))
		must(!pthread_create(&thread, NULL, rounds, NULL) && !pthread_join(thread, NULL),
		     "thread");
	if (!strcmp(others, "child") || !strcmp(others, "both")) {
		if (fork())
			wait(NULL);
		else
			rounds(NULL);
	}
	return 0;
}
