/* What the workloads share. They are built without frame pointers, as distributions build. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own frame and its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa, used))
#endif

#define INLINE static inline __attribute__((always_inline))

/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("")

INLINE void burn(long rounds)
{
	for (long round = 0; round < rounds; round++)
		__asm__ volatile("" : "+r"(round));
}

INLINE long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Counts CPU time, so a busy machine changes nothing. */
INLINE void spin_ms(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		burn(500000);
}

INLINE long number(const char *text)
{
	return strtol(text, NULL, 10);
}

INLINE void must(bool condition, const char *what)
{
	if (condition)
		return;
	perror(what);
	exit(99);
}

/* With HOLD set, says "ready" and waits for a byte, so that a test can attach or meddle first. */
INLINE void hold(void)
{
	char go;

	if (!getenv("HOLD"))
		return;
	must(write(STDOUT_FILENO, "ready\n", 6) == 6, "write");
	must(read(STDIN_FILENO, &go, 1) >= 0, "read");
}
