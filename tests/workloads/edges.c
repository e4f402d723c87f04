/* edges CASE MS: spins in `leaf`, below a frame that is hard to unwind. */
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "work.h"

enum {
	OTHER_STACK_BYTES = 256 << 10,
};

static long duration_ms;
static char other_stack[OTHER_STACK_BYTES] __attribute__((aligned(16)));

FRAME void leaf(void)
{
	spin_ms(duration_ms);
}

FRAME void handler(int signal_number)
{
	(void)signal_number;
	leaf();
	NO_TAIL_CALL();
}

FRAME void raise_signal(int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	sigaction(SIGUSR1, &action, NULL);
	kill(getpid(), SIGUSR1);
	NO_TAIL_CALL();
}

FRAME void in_signal(void)
{
	raise_signal(0);
	NO_TAIL_CALL();
}

FRAME void on_alternate_stack(void)
{
	stack_t stack = { .ss_sp = other_stack, .ss_size = sizeof(other_stack) };

	sigaltstack(&stack, NULL);
	raise_signal(SA_ONSTACK);
	NO_TAIL_CALL();
}

FRAME void in_vdso(void)
{
	struct timespec now;

	for (long end = cpu_ms() + duration_ms; cpu_ms() < end;) {
		for (int round = 0; round < 2000; round++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	}
}

FRAME __attribute__((noreturn)) void never_returns(void)
{
	leaf();
	_exit(0);
}

/* Its return address lies outside it. */
FRAME void ends_in_call(void)
{
	never_returns();
}

FRAME void realigned(long bytes)
{
	char aligned[64] __attribute__((aligned(64)));
	char varying[bytes];

	__asm__ volatile("" : : "r"(aligned), "r"(varying) : "memory");
	leaf();
	__asm__ volatile("" : : "r"(aligned), "r"(varying) : "memory");
}

FRAME void with_realigned_stack(void)
{
	realigned(100);
	NO_TAIL_CALL();
}

FRAME void after_vfork(void)
{
	/* NOLINTBEGIN(clang-analyzer-*): a child that works on its parent's stack is the case. */
	if (!vfork())
		never_returns();
	/* NOLINTEND(clang-analyzer-*) */
	wait(NULL);
}

FRAME int cloned(void *unused)
{
	(void)unused;
	leaf();
	return 0;
}

FRAME void after_clone(void)
{
	must(clone(cloned, other_stack + sizeof(other_stack), SIGCHLD, NULL) > 0, "clone");
	wait(NULL);
}

/* Enters a function on a new stack with 0 for its return address, as runtimes do after a raw clone.
 */
FRAME void from_address_zero(void)
{
	char *top = other_stack + sizeof(other_stack);

#ifdef __x86_64__
	__asm__ volatile("mov %0, %%rsp; push $0; jmp *%1" : : "r"(top), "r"(never_returns));
#else
	__asm__ volatile("mov sp, %0; mov x16, %1; mov x30, xzr; br x16"
			 :
			 : "r"(top), "r"(never_returns));
#endif
}

FRAME void coroutine(void)
{
	leaf();
	NO_TAIL_CALL();
}

FRAME void in_context(void)
{
	ucontext_t caller;
	ucontext_t callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine, 0);
	swapcontext(&caller, &callee);
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "signal", in_signal },
	{ "altstack", on_alternate_stack },
	{ "vdso", in_vdso },
	{ "noreturn", ends_in_call },
	{ "realigned", with_realigned_stack },
	{ "vfork", after_vfork },
	{ "clone", after_clone },
	{ "zero", from_address_zero },
	{ "context", in_context },
};

int main(int argc, char **argv)
{
	must(argc == 3, "usage");
	duration_ms = number(argv[2]);
	for (size_t index = 0; index < sizeof(cases) / sizeof(cases[0]); index++) {
		if (!strcmp(argv[1], cases[index].name))
			cases[index].run();
	}
	return 0;
}
