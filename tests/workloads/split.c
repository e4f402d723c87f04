/* split MS: spends 60%, 30% and 10% of its CPU time in three functions. */
#include "work.h"

FRAME void work(long rounds)
{
	burn(rounds);
}

FRAME void sixty(long unit)
{
	work(6 * unit);
	NO_TAIL_CALL();
}

FRAME void thirty(long unit)
{
	work(3 * unit);
	NO_TAIL_CALL();
}

FRAME void ten(long unit)
{
	work(unit);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	must(argc == 2, "usage");
	/* Rounds of varying length cannot fall into step with the sampler. */
	for (long round = 0, end = cpu_ms() + number(argv[1]); cpu_ms() < end; round++) {
		long unit = 200000 + round * 77773 % 200000;

		sixty(unit);
		thirty(unit);
		ten(unit);
	}
	return 0;
}
