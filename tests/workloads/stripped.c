/* stripped MS: a hot static function, right after an exported one that never runs. */
#include "work.h"

FRAME long exported_neighbour(long value)
{
	return value + 1;
}

static FRAME void hidden(long ms)
{
	spin_ms(ms);
}

int main(int argc, char **argv)
{
	must(argc == 2, "usage");
	hidden(number(argv[1]));
	return 0;
}
