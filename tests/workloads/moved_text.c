/* moved_text over|move MS: puts a copy of `outer` and `leaf` at their own addresses, with mmap or
 * with mremap, as servers do to get huge pages. Then it spins in them. */
#include <sys/mman.h>

#include "work.h"

#define MOVED_BYTES 4096
#define MOVED FRAME __attribute__((section("moved")))

extern char moved_start[] __asm__("__start_moved");

MOVED __attribute__((aligned(MOVED_BYTES))) void leaf(long ms)
{
	spin_ms(ms);
}

MOVED void outer(long ms)
{
	leaf(ms);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	char *copy = mmap(NULL, MOVED_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);

	must(argc == 3 && copy != MAP_FAILED, "mmap");
	memcpy(copy, moved_start, MOVED_BYTES);
	if (!strcmp(argv[1], "move")) {
		must(mremap(copy, MOVED_BYTES, MOVED_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
			    moved_start) == moved_start,
		     "mremap");
	} else {
		must(mmap(moved_start, MOVED_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  flags | MAP_FIXED, -1, 0) == moved_start,
		     "mmap");
		memcpy(moved_start, copy, MOVED_BYTES);
	}
	__builtin___clear_cache(moved_start, moved_start + MOVED_BYTES);
	hold();
	outer(number(argv[2]));
	return 0;
}
