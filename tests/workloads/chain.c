/* chain MS: spins in main > outer > middle > leaf. */
#include "work.h"

/* With FAR the linker can give it a code segment of its own, as BOLT does. */
#ifdef FAR
__attribute__((section(".far")))
#endif
FRAME void
leaf(long ms)
{
	spin_ms(ms);
}

FRAME void middle(long ms)
{
	leaf(ms);
	NO_TAIL_CALL();
}

FRAME void outer(long ms)
{
	middle(ms);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	hold();
	outer(argc > 1 ? number(argv[1]) : 0);
	return 0;
}
