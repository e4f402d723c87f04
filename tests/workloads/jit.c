/* jit framed|frameless MS: spins in `leaf`, called from generated code in anonymous memory.
 * The frameless code keeps no frame pointer, and leaves a non-address in that register. */
#include <sys/mman.h>

#include "work.h"

typedef void generated_function(long argument, void (*callee)(long));

#ifdef __x86_64__
/* push %rbp; mov %rsp,%rbp or mov $1,%ebp; call *%rsi; pop %rbp; ret */
static const uint8_t framed[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
static const uint8_t frameless[] = { 0x55, 0xbd, 1, 0, 0, 0, 0xff, 0xd6, 0x5d, 0xc3 };
#else
/* stp x29,x30,[sp,-16]!; mov x29,sp or mov x29,1; blr x1; ldp x29,x30,[sp],16; ret */
static const uint32_t framed[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
static const uint32_t frameless[] = { 0xa9bf7bfd, 0xd280003d, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#endif

FRAME void leaf(long ms)
{
	spin_ms(ms);
}

FRAME void interpreter(generated_function *generated, long ms)
{
	char locals[200];

	__asm__ volatile("" : : "r"(locals) : "memory");
	generated(ms, leaf);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(argc == 3 && code != MAP_FAILED, "mmap");
	if (!strcmp(argv[1], "framed"))
		memcpy(code, framed, sizeof(framed));
	else
		memcpy(code, frameless, sizeof(frameless));
	must(!mprotect(code, 4096, PROT_READ | PROT_EXEC), "mprotect");
	__builtin___clear_cache(code, code + 4096);
	interpreter((generated_function *)code, number(argv[2]));
	return 0;
}
