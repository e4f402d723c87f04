/* A symbol's name. libiberty has no counters to guide the fuzzer, so the seeds and words must. */
#include "binary/demangle.h"

#include "tests/fuzz/fuzz.h"

void fuzz_one(struct slice input)
{
	AUTO_FREE char *name = fuzz_text(input);
	AUTO_FREE char *shown = demangle(name);

	assert(strlen(shown) <= DEMANGLED_MAX_BYTES + strlen("…@plt"));
}
