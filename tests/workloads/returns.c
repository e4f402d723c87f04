/* returns SCENE: functions that return, or do not, in every way that C has. Each scene prints what
 * it saw, which a probe must not change. */
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "work.h"

enum {
	ROUNDS = 10,
	DEPTH = 1000,
	STACK_BYTES = 64 << 10,
};

static ucontext_t scheduler, coroutines[2];
static jmp_buf escape;
static volatile long sink;

FRAME long pause_coroutine(long which)
{
	swapcontext(&coroutines[which], &scheduler);
	return which + sink;
}

static void run_coroutine(int which)
{
	for (;;)
		putchar('A' + (int)pause_coroutine(which));
}

static void *resume_both(void *unused)
{
	swapcontext(&scheduler, &coroutines[0]);
	swapcontext(&scheduler, &coroutines[1]);
	return unused;
}

/* Each call returns in another thread than the one that made it. */
static void take_turns(void)
{
	static char stacks[2][STACK_BYTES];
	pthread_t thread;

	for (int which = 0; which < 2; which++) {
		getcontext(&coroutines[which]);
		coroutines[which].uc_stack = (stack_t){ stacks[which], 0, STACK_BYTES };
		makecontext(&coroutines[which], (void (*)(void))run_coroutine, 1, which);
	}
	for (int round = 0; round <= ROUNDS; round++)
		must(!pthread_create(&thread, NULL, resume_both, NULL) &&
			     !pthread_join(thread, NULL),
		     "thread");
}

FRAME long descend(long depth)
{
	long below = depth ? descend(depth - 1) + 1 : 0;

	sink = below;
	return below;
}

FRAME long leave_if_odd(long round)
{
	if (round & 1)
		longjmp(escape, 1);
	return round;
}

FRAME long jump_to_leave(long round)
{
	return leave_if_odd(round);
}

static void jump_out(void)
{
	for (volatile long round = 0; round < ROUNDS; round++) {
		if (!setjmp(escape))
			printf("%ld ", jump_to_leave(round));
	}
}

FRAME long innermost(long n)
{
	return n * 100;
}

FRAME long middle(long n)
{
	return innermost(n + 1);
}

FRAME long outermost(long n)
{
	return n & 1 ? middle(n + 1) : -n;
}

FRAME long through_pointer(long n, long (*next)(long))
{
	return next(n);
}

FRAME long into_library(const char *text)
{
	return (long)strlen(text);
}

/* `by_condition` jumps away only for a negative number, and otherwise runs on into `run_into`.
 * `intruder` jumps into the middle of that. */
long by_condition(long n), intruder(long n);
__asm__(".text\n.globl by_condition, run_into, intruder\n.type intruder, %function\n"
	".type by_condition, %function\n.type run_into, %function\n"
#ifdef __x86_64__
	"by_condition: test %rdi, %rdi; js innermost; add $7, %rdi\n"
	".size by_condition, . - by_condition\n"
	"run_into: nop; 1: mov %rdi, %rax; ret\n"
	".size run_into, . - run_into\n"
	"intruder: jmp 1b\n"
#else
	"by_condition: tbnz x0, 63, innermost; cmp x0, 1; b.eq innermost; add x0, x0, 7\n"
	".size by_condition, . - by_condition\n"
	"run_into: nop; 1: ret\n"
	".size run_into, . - run_into\n"
	"intruder: b 1b\n"
#endif
	".size intruder, . - intruder\n");

FRAME void nothing(void)
{
}

FRAME void call_tails(void)
{
	printf("%ld ", outermost(1));
	printf("%ld ", outermost(2));
	printf("%ld ", innermost(5));
	printf("%ld ", through_pointer(-4, labs));
	printf("%ld ", through_pointer(6, middle));
	printf("%ld ", into_library("seven.."));
	printf("%ld ", by_condition(-8));
	printf("%ld ", by_condition(2));
	printf("%ld ", intruder(3));
}

/* Nothing tells where these calls come from, or where their jumps go. */
static void call_blindly(void)
{
	long (*volatile call)(long, long (*)(long)) = through_pointer;

	for (long round = 0; round < ROUNDS; round++)
		printf("%ld ", call(-round, labs));
}

/* Their last act is a jump to the memset or memcpy that suits the CPU. */
static void allocate(void)
{
	void *(*volatile clear)(size_t, size_t) = calloc;
	char *(*volatile copy)(const char *) = strdup;

	for (long round = 0; round < ROUNDS; round++) {
		free(clear(1, 777));
		free(copy("a text to copy"));
	}
}

FRAME long split(void)
{
	return fork() != 0;
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	if (!strcmp(scene, "coroutines"))
		take_turns();
	else if (!strcmp(scene, "deep"))
		printf("%ld", descend(DEPTH));
	else if (!strcmp(scene, "longjmp"))
		jump_out();
	else if (!strcmp(scene, "tails"))
		call_tails();
	else if (!strcmp(scene, "blind"))
		call_blindly();
	else if (!strcmp(scene, "allocate"))
		allocate();
	else if (!strcmp(scene, "nothing"))
		nothing();
	else if (!split())
		_exit(0);
	wait(NULL);
	puts("");
	return 0;
}
