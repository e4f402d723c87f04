/* hot_lines MS: one function spends 75% and 25% of its CPU time on two lines, and waits on a third.
 * Its thread changes its name halfway. */
#include <sys/prctl.h>

#include "work.h"

FRAME void nap(void)
{
	usleep(200);
	NO_TAIL_CALL();
}

FRAME void uneven(long unit)
{
	burn(3 * unit); /* three quarters </script><b>é */
	burn(unit);     /* one quarter */
	nap();          /* the wait */
	NO_TAIL_CALL();
}

FRAME void run_for(long ms)
{
	/* Rounds of varying length cannot fall into step with the sampler. */
	for (long round = 0, end = cpu_ms() + ms; cpu_ms() < end; round++)
		uneven(500000 + round * 77773 % 500000);
}

int main(int argc, char **argv)
{
	must(argc == 2, "usage");
	run_for(number(argv[1]) / 2);
	must(!prctl(PR_SET_NAME, "renamed"), "prctl");
	run_for(number(argv[1]) / 2);
	return 0;
}
