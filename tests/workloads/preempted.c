/* preempted WORK THREADS ROUNDS: threads that share one CPU do the same work over and over, while
 * the main thread wakes that many times, at real-time priority if it may, to do it once.
 * So it preempts them anywhere, and they preempt each other. It then prints how often that was.
 *
 * syscall   getppid, with the thread's id and PREEMPTED_MARK
 * call      probed(), with the same
 * write     one byte to /dev/null, from the address PREEMPTED_MARK
 * thread    starts a thread that takes the name "renamed", and joins it
 * process   runs `preempted` without arguments, and waits for it */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "work.h"

#define PREEMPTED_MARK 0x5ca1ab1eL

enum {
	MAX_THREADS = 64,
};

static char *program;
static int null_fd;
static void (*work)(long tid);
static atomic_bool is_over;
static atomic_long count;

FRAME void probed(long tid, long mark)
{
	__asm__ volatile("nop" : : "r"(tid), "r"(mark));
}

static void make_syscall(long tid)
{
	syscall(SYS_getppid, tid, PREEMPTED_MARK);
}

static void make_call(long tid)
{
	probed(tid, PREEMPTED_MARK);
}

static void write_byte(long tid)
{
	(void)tid;
	must(syscall(SYS_write, null_fd, PREEMPTED_MARK, 1) == 1, "write");
}

static void *take_name(void *unused)
{
	prctl(PR_SET_NAME, "renamed");
	return unused;
}

static void start_thread(long tid)
{
	pthread_t thread;

	(void)tid;
	must(!pthread_create(&thread, NULL, take_name, NULL), "pthread_create");
	pthread_join(thread, NULL);
}

static void start_process(long tid)
{
	char *arguments[] = { program, NULL };
	pid_t child;

	(void)tid;
	must(!posix_spawn(&child, program, NULL, NULL, arguments, environ), "posix_spawn");
	waitpid(child, NULL, 0);
}

static void *keep_working(void *unused)
{
	for (long tid = gettid(); !is_over; count++)
		work(tid);
	return unused;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*work)(long tid);
	} kinds[] = { { "syscall", make_syscall },
		      { "call", make_call },
		      { "write", write_byte },
		      { "thread", start_thread },
		      { "process", start_process } };
	pthread_t threads[MAX_THREADS];
	long tid = gettid();
	cpu_set_t cpus;

	if (argc == 1)
		return 0;
	for (size_t index = 0; index < sizeof(kinds) / sizeof(*kinds); index++) {
		if (!strcmp(argv[1], kinds[index].name))
			work = kinds[index].work;
	}
	must(argc == 4 && work && number(argv[2]) <= MAX_THREADS, "usage");
	program = argv[0];
	null_fd = open("/dev/null", O_WRONLY);
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
	for (long index = 0; index < number(argv[2]); index++)
		must(!pthread_create(&threads[index], NULL, keep_working, NULL), "pthread_create");
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	for (long round = 0; round < number(argv[3]); round++, count++) {
		usleep(2000 + round % 7 * 300);
		work(tid);
	}
	is_over = true;
	for (long index = 0; index < number(argv[2]); index++)
		pthread_join(threads[index], NULL);
	printf("%ld\n", (long)count);
	return 0;
}
