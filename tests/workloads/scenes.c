/* scenes SCENE ARGUMENT...: programs whose waits are known. Each thread prints a line of
 * NAME=NANOSECONDS when it ends: the kernel's account of it, and its own clock around its waits.
 *
 *   convoy THREADS ROUNDS MS   each holds one lock for MS of CPU time, ROUNDS times
 *   queue ITEMS MS             a producer that sleeps MS for each item, and a consumer
 *   relay LEGS MS              each leg runs MS and starts the next, beside a decoy and a pool
 *   contend THREADS MS         each runs MS, on one CPU
 *   costs STEADY GROWING NAP   milliseconds in each of three functions, in ten rounds
 *
 * Running time is CPU time. With TASK_CLOCK set it is perf's task-clock, which also counts what
 * interrupts and a hypervisor take while the thread is on a CPU, between `from` and `to`. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "work.h"

enum {
	MAX_THREADS = 64,
	POOL_THREADS = 24,
	COST_ROUNDS = 10,
};

static long arguments[3];
static pthread_t threads[MAX_THREADS];
static int thread_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t items;
static sem_t batons[MAX_THREADS];

struct account {
	long running;
	long runnable;
};

static __thread long blocked_ns;
static __thread long counting_since_ns;

static long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A thread's first call starts its counter. */
static long running_ns(void)
{
	static __thread int counter;
	struct perf_event_attr task_clock = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(task_clock),
					      .config = PERF_COUNT_SW_TASK_CLOCK };
	long counted;

	if (!getenv("TASK_CLOCK"))
		return clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (!counter) {
		counter = (int)syscall(SYS_perf_event_open, &task_clock, 0, -1, -1, 0);
		counting_since_ns = clock_ns(CLOCK_MONOTONIC);
	}
	must(read(counter, &counted, sizeof(counted)) == sizeof(counted), "task-clock");
	return counted;
}

static struct account kernel_account(int schedstat)
{
	char text[96] = "";

	must(pread(schedstat, text, sizeof(text) - 1, 0) > 0, "schedstat");
	/* The file's own running time lags by up to a tick. */
	return (struct account){ running_ns(), number(strchr(text, ' ')) };
}

static int own_schedstat(void)
{
	static __thread int fd;

	return fd = fd ? fd : open("/proc/thread-self/schedstat", O_RDONLY);
}

/* The clock, less all the time that this thread has run or been runnable. */
static long blocked_clock(void)
{
	struct account before;
	struct account after;
	long now;

	do {
		before = kernel_account(own_schedstat());
		now = clock_ns(CLOCK_MONOTONIC);
		after = kernel_account(own_schedstat());
	} while (before.runnable != after.runnable);
	return now - after.running - after.runnable;
}

#define TIMED(call)                                     \
	do {                                            \
		long before = blocked_clock();          \
		call;                                   \
		blocked_ns += blocked_clock() - before; \
	} while (0)

static void *sign_off(void)
{
	struct account account = kernel_account(own_schedstat());
	long now = clock_ns(CLOCK_MONOTONIC);

	printf("tid=%d running=%ld runnable=%ld blocked=%ld from=%ld to=%ld\n", gettid(),
	       account.running, account.runnable, blocked_ns, counting_since_ns, now);
	return NULL;
}

static void start(void *(*run)(void *), long argument)
{
	must(!pthread_create(&threads[thread_count++], NULL, run, (void *)argument),
	     "pthread_create");
}

FRAME void take_lock(void)
{
	TIMED(pthread_mutex_lock(&lock));
}

FRAME void release_lock(void)
{
	pthread_mutex_unlock(&lock);
	NO_TAIL_CALL();
}

FRAME void *convoy_member(void *unused)
{
	(void)unused;
	prctl(PR_SET_NAME, "member");
	for (long round = 0; round < arguments[1]; round++) {
		take_lock();
		spin_ms(arguments[2]);
		release_lock();
	}
	return sign_off();
}

FRAME void produce(void)
{
	usleep(arguments[1] * 1000);
	NO_TAIL_CALL();
}

FRAME void *producer(void *unused)
{
	(void)unused;
	prctl(PR_SET_NAME, "producer");
	for (long item = 0; item < arguments[0]; item++) {
		TIMED(produce());
		sem_post(&items);
	}
	return sign_off();
}

FRAME void *consumer(void *unused)
{
	(void)unused;
	prctl(PR_SET_NAME, "consumer");
	for (long item = 0; item < arguments[0]; item++)
		TIMED(sem_wait(&items));
	return sign_off();
}

FRAME void *leg(void *position)
{
	prctl(PR_SET_NAME, "leg");
	sem_wait(&batons[(long)position]);
	spin_ms(arguments[1]);
	sem_post(&batons[(long)position + 1]);
	return sign_off();
}

FRAME void *decoy(void *unused)
{
	prctl(PR_SET_NAME, "decoy");
	for (;;)
		burn(100000);
	return unused;
}

FRAME void *idle_in_pool(void *unused)
{
	prctl(PR_SET_NAME, "pool");
	sem_wait(&items);
	NO_TAIL_CALL();
	return unused;
}

FRAME void *contender(void *unused)
{
	(void)unused;
	running_ns();
	prctl(PR_SET_NAME, "member");
	spin_ms(arguments[1]);
	return sign_off();
}

/* To the microsecond, unlike spin_ms(). */
INLINE void spin_a_round_of(long ms)
{
	for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000 / COST_ROUNDS;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		burn(100000);
}

FRAME void steady(void)
{
	spin_a_round_of(arguments[0]);
}

FRAME void growing(void)
{
	spin_a_round_of(arguments[1]);
}

FRAME void nap(void)
{
	usleep(arguments[2] * 1000 / COST_ROUNDS);
	NO_TAIL_CALL();
}

FRAME void warm_up(void)
{
	usleep(arguments[1] * 1000);
	NO_TAIL_CALL();
}

static void start_pool(void)
{
	pthread_t thread;

	for (int count = 0; count < POOL_THREADS; count++)
		must(!pthread_create(&thread, NULL, idle_in_pool, NULL), "pthread_create");
}

static void relay(void)
{
	pthread_t busy;

	start_pool();
	for (long position = 0; position < arguments[0]; position++)
		start(leg, position);
	must(!pthread_create(&busy, NULL, decoy, NULL), "pthread_create");
	warm_up();
	sem_post(&batons[0]);
	sem_wait(&batons[arguments[0]]);
	/* Joining would make the end wait for whichever thread was scheduled last. */
	fflush(stdout);
	_exit(0);
}

static void contend(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	must(!sched_setaffinity(0, sizeof(one), &one), "sched_setaffinity");
	for (long count = 0; count < arguments[0]; count++)
		start(contender, 0);
}

int main(int argc, char **argv)
{
	must(argc == 4 || argc == 5, "usage");
	for (int index = 2; index < argc; index++)
		arguments[index - 2] = number(argv[index]);
	sem_init(&items, 0, 0);
	for (int position = 0; position < MAX_THREADS; position++)
		sem_init(&batons[position], 0, 0);

	/* Opening the first counter may sleep, which must not fall in a scene. */
	running_ns();
	for (long count = 0; !strcmp(argv[1], "convoy") && count < arguments[0]; count++)
		start(convoy_member, 0);
	for (int round = 0; !strcmp(argv[1], "costs") && round < COST_ROUNDS; round++) {
		steady();
		growing();
		nap();
	}
	if (!strcmp(argv[1], "queue")) {
		start(consumer, 0);
		start(producer, 0);
	}
	if (!strcmp(argv[1], "relay"))
		relay();
	if (!strcmp(argv[1], "contend"))
		contend();
	for (int index = 0; index < thread_count; index++)
		pthread_join(threads[index], NULL);
	return 0;
}
