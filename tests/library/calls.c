/* Built with -finstrument-functions. */
#include <alloca.h>
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "scenario.h"

enum {
	SIDE_STACK_BYTES = 256 << 10,
};

static jmp_buf landing;
static sigjmp_buf signal_landing;
static volatile sig_atomic_t signals_handled;
static ucontext_t main_context;
static ucontext_t side_context;
static volatile long sink;

static long fib(long n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static void fibonacci(void)
{
	sink = fib(number_argument(0));
}

APART static void leaf(void)
{
	sink = 0;
}

APART static void jump(void)
{
	longjmp(landing, 1);
}

APART static void small_frame(void)
{
	jump();
}

APART static void large_frame(void)
{
	volatile char padding[5000];

	padding[sink] = 0;
	leaf();
	if (!padding[sink])
		jump();
}

APART static void descend(int levels)
{
	if (levels == 2 && setjmp(landing))
		return;
	if (levels)
		descend(levels - 1);
	else
		jump();
	sink = 0;
}

/* As a test runner does, it calls them all from one call site. */
static void longjmps(void)
{
	static void (*volatile const steps[])(void) = { small_frame, small_frame, large_frame,
							small_frame, leaf };

	for (volatile size_t step = 0; step < sizeof(steps) / sizeof(steps[0]); step++) {
		if (!setjmp(landing))
			steps[step]();
	}
	descend(3);
	leaf();
}

__attribute__((always_inline)) static inline void inlined(void)
{
	leaf();
}

static void growing_frame(void)
{
	inlined();
	memset(alloca(100 + sink), 0, 100);
	for (int round = 0; round < 2; round++) {
		volatile unsigned char padding[64 + sink];

		padding[sink] = 0;
		inlined();
		sink = padding[sink];
	}
}

APART static void dive(long levels, bool should_jump)
{
	if (levels > 1)
		dive(levels - 1, should_jump);
	else if (should_jump)
		jump();
	sink = 0;
}

static void too_deep(void)
{
	dive(600, false);
	if (!setjmp(landing))
		dive(600, true);
	leaf();
	stop_and_print();
}

APART static void nap(void)
{
	leaf();
	usleep(60000);
}

static void short_and_long(void)
{
	sink = fib(16);
	nap();
	sink = fib(16);
}

static void handler(int number)
{
	signals_handled += number > 0;
	leaf();
}

static void handle(int number, void (*function)(int), int flags)
{
	CHECK(!sigaction(number, &(struct sigaction){ .sa_handler = function, .sa_flags = flags },
			 NULL));
}

UNTRACED static void set_alarms(long every_us)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, every_us }, { 0, every_us } }, NULL);
}

static void signal_storm(void)
{
	long rounds = 0;

	handle(SIGALRM, handler, 0);
	set_alarms(50);
	for (; signals_handled < 20; rounds++)
		sink = fib(8);
	set_alarms(0);
	stop_and_print();
	printf("%ld %d\n", rounds, signals_handled);
}

static void escaping_handler(int number)
{
	signals_handled += number > 0;
	siglongjmp(signal_landing, 1);
}

APART static void busy(void)
{
	sink = fib(8);
}

static void jumps_out_of_handlers(void)
{
	handle(SIGALRM, escaping_handler, 0);
	if (!sigsetjmp(signal_landing, 1))
		set_alarms(200);
	while (signals_handled < 20)
		busy();
	set_alarms(0);
	bpfprof_instant(NULL, "recovered");
	leaf();
}

static void exiting_handler(int number)
{
	exit(!number); /* NOLINT(bugprone-signal-handler) */
}

static void exits_in_handler(void)
{
	handle(SIGALRM, exiting_handler, SA_RESETHAND);
	sink = fib(1);
	ualarm(300, 0);
	for (;;)
		sink = fib(8);
}

APART static void interrupted(void)
{
	raise(SIGUSR1);
	leaf();
}

/* The handler's stack lies above the call that it interrupts. */
static void alternate_stack(void)
{
	char stack[SIDE_STACK_BYTES];
	stack_t before;

	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, &before));
	handle(SIGUSR1, handler, SA_ONSTACK);
	interrupted();
	sigaltstack(&before, NULL);
}

static void coroutine(void)
{
	leaf();
	swapcontext(&side_context, &main_context);
}

/* The coroutine's stack is unmapped while a call on it is open. */
UNTRACED static void abandon_coroutine_on(void *stack)
{
	getcontext(&side_context);
	side_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = SIDE_STACK_BYTES };
	makecontext(&side_context, coroutine, 0);
	swapcontext(&main_context, &side_context);
	munmap(stack, SIDE_STACK_BYTES);
}

UNTRACED static char *map_stacks(size_t count)
{
	return mmap(NULL, count * SIDE_STACK_BYTES, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void abandoned_coroutine(void)
{
	abandon_coroutine_on(map_stacks(1));
	leaf();
}

static void *below_coroutine(void *stack)
{
	abandon_coroutine_on(stack);
	leaf();
	return NULL;
}

/* The open call then seems to be the next one's caller. */
UNTRACED static void abandoned_higher_stack(void)
{
	char *stacks = map_stacks(2);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	CHECK(!pthread_attr_setstack(&attributes, stacks, SIDE_STACK_BYTES));
	CHECK(!pthread_create(&thread, &attributes, below_coroutine, stacks + SIDE_STACK_BYTES));
	pthread_join(thread, NULL);
}

/* Prints where each was. */
static void unloaded_libraries(void)
{
	for (char **path = arguments; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);
		void (*enter)(void) = library ? dlsym(library, "enter") : NULL;

		CHECK(enter);
		enter();
		printf("%p\n", enter);
		dlclose(library);
	}
	CHECK(!chdir("/"));
}

static void replaced_library(void)
{
	void *library = dlopen(arguments[0], RTLD_NOW);
	void (*enter)(void) = dlsym(library, "enter");

	enter();
	CHECK(!rename(arguments[1], arguments[0]));
}

static void *compute_forever(void *unused)
{
	for (;;) {
		fib(5);
		sched_yield();
	}
	return unused;
}

static void exits_beside_a_thread(void)
{
	pthread_detach(start_thread(compute_forever, NULL));
	usleep(2000);
	exit(0);
}

UNTRACED int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(fibonacci),
		SCENARIO(longjmps),
		SCENARIO(growing_frame),
		SCENARIO(too_deep),
		SCENARIO(short_and_long),
		SCENARIO(signal_storm),
		SCENARIO(jumps_out_of_handlers),
		SCENARIO(exits_in_handler),
		SCENARIO(alternate_stack),
		SCENARIO(abandoned_coroutine),
		SCENARIO(abandoned_higher_stack),
		SCENARIO(unloaded_libraries),
		SCENARIO(replaced_library),
		SCENARIO(exits_beside_a_thread),
	};

	return argc > 1 ? RUN_SCENARIO(scenarios, argv) : 2;
}
