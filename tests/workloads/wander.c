/* wander MS: recurses along ever new paths, so that nearly every sample has a stack of its own. */
#include "work.h"

FRAME void step(uint64_t path, int depth);

FRAME void left(uint64_t path, int depth)
{
	step(path, depth);
	NO_TAIL_CALL();
}

FRAME void right(uint64_t path, int depth)
{
	step(path, depth);
	NO_TAIL_CALL();
}

void step(uint64_t path, int depth)
{
	if (!depth)
		burn(20000);
	else if (path & 1)
		left(path >> 1, depth - 1);
	else
		right(path >> 1, depth - 1);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	must(argc == 2, "usage");
	for (uint64_t round = 0; round % 64 || cpu_ms() < number(argv[1]); round++)
		step(round * 0x9e3779b97f4a7c15ULL >> 4, 60);
	return 0;
}
