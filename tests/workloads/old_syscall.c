/* old_syscall: 64-bit x86 code that calls getpid and then poll, for 50 ms, through `int $0x80`.
 * In the 64-bit table those numbers are writev and swapoff. Then it does call writev, once. */
#include <sys/resource.h>
#include <sys/uio.h>

#include "work.h"

enum {
	I386_GETPID = 20,
	I386_POLL = 168,
};

FRAME long call_32_bit(long number, long third)
{
#ifdef __x86_64__
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(0), "c"(0), "d"(third) : "memory");
#endif
	(void)third;
	return number;
}

static long sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

int main(void)
{
	must(call_32_bit(I386_GETPID, 0) == getpid(), "getpid");
	/* A thread that is preempted for the whole timeout never sleeps. */
	for (long before = sleeps(); sleeps() == before;)
		must(!call_32_bit(I386_POLL, 50), "poll");
	return (int)writev(STDOUT_FILENO, NULL, 0);
}
