/* plt MS: spins inside the PLT entry of getppid, by pointing its GOT slot at the entry itself. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "work.h"

extern void *_DYNAMIC[]; /* NOLINT(bugprone-reserved-identifier) */
extern const char jump_to_entry[];

#ifdef __x86_64__
__asm__(".text\njump_to_entry: jmp getppid@PLT");
#else
__asm__(".text\n.balign 4\njump_to_entry: b getppid");
#endif

static const char *plt_entry(void)
{
	int32_t operand;

#ifdef __x86_64__
	memcpy(&operand, jump_to_entry + 1, sizeof(operand));
	return jump_to_entry + 5 + operand;
#else
	memcpy(&operand, jump_to_entry, sizeof(operand));
	return jump_to_entry + ((int32_t)((uint32_t)operand << 6) >> 4);
#endif
}

FRAME void through_plt(void)
{
	getppid();
	NO_TAIL_CALL();
}

static void leave(int signal_number)
{
	(void)signal_number;
	_exit(0);
}

int main(int argc, char **argv)
{
	struct itimerval timer = { .it_value.tv_usec = argc > 1 ? number(argv[1]) * 1000 : 1 };
	uintptr_t page_mask = getpagesize() - 1;
	const void **slot = (const void **)_DYNAMIC;

	/* The first call binds the slot, which lies after the dynamic section. */
	through_plt();
	while (*slot != dlsym(RTLD_DEFAULT, "getppid"))
		slot++;
	must(!mprotect((void *)((uintptr_t)slot & ~page_mask), 1, PROT_READ | PROT_WRITE),
	     "mprotect");
	*slot = plt_entry();
	signal(SIGVTALRM, leave);
	setitimer(ITIMER_VIRTUAL, &timer, NULL);
	through_plt();
	return 1;
}
