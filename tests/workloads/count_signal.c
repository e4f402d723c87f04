/* count_signal NUMBER: says "ready", and a while after the first such signal prints how many came.
 */
#include <signal.h>

#include "work.h"

static volatile sig_atomic_t count;

static void note(int signal_number)
{
	(void)signal_number;
	count++;
}

int main(int argc, char **argv)
{
	must(argc == 2, "usage");
	signal((int)number(argv[1]), note);
	puts("ready");
	fflush(stdout);
	while (!count)
		usleep(1000);
	for (int round = 0; round < 30; round++)
		usleep(10000);
	printf("got %d\n", (int)count);
	return 7;
}
