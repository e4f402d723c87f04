/* Built twice with -finstrument-functions, into libraries that differ only in this name. */
#ifndef WORK
#define WORK work
#endif

static volatile int sink;

__attribute__((noinline)) static void WORK(void)
{
	sink = 1;
}

void enter(void)
{
	WORK();
}
