/* old_syscall: 64-bit x86 code that calls getpid and then poll, for 50 ms, through `int $0x80`.
 * In the 64-bit table those numbers are writev and swapoff. Then it does call writev, once. */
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

int main(void)
{
	must(call_32_bit(I386_GETPID, 0) == getpid(), "getpid");
	must(!call_32_bit(I386_POLL, 50), "poll");
	return (int)writev(STDOUT_FILENO, NULL, 0);
}
