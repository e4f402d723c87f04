/* names MS: spins in functions whose symbols are mangled, or hostile. */
#include "work.h"

#define SPINNER(function, symbol)               \
	void function(long ms) __asm__(symbol); \
	FRAME void function(long ms)            \
	{                                       \
		spin_ms(ms);                    \
	}

SPINNER(cplusplus, "_ZN6engine5QueueIiE4pushERKi")
SPINNER(rust_legacy, "_ZN5crate6parser5parse17h0123456789abcdefE")
SPINNER(rust_v0, "_RNvNtCs1234_5crate5lexer4next")
SPINNER(hostile, "\"</script>;x y\"")

int main(int argc, char **argv)
{
	must(argc == 2, "usage");
	cplusplus(number(argv[1]));
	rust_legacy(number(argv[1]));
	rust_v0(number(argv[1]));
	hostile(number(argv[1]));
	return 0;
}
