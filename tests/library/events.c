/* Programs that record events into whatever the environment sets up. */
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "scenario.h"

static atomic_int stage;
static sem_t handed_over;

static void *consume(void *unused)
{
	bpfprof_name_thread("consumer");
	BPFPROF_ZONE("queue", "take");
	bpfprof_flow_end("queue", "job", 42);
	return unused;
}

static void every_kind(void)
{
	char name[16] = "first";

	printf("%zu\n", now_ns(CLOCK_MONOTONIC));
	bpfprof_name_thread("producer");
	{
		BPFPROF_ZONE("work", "outer");
		BPFPROF_ZONE("work", "inner");

		usleep(2000);
		bpfprof_instant("work", name);
		strcpy(name, "\"se\ncond\xff");
		bpfprof_instant(NULL, name);
	}
	bpfprof_counter("queue", "length", 2.5);
	bpfprof_flow_begin("queue", "job", 42);
	pthread_join(start_thread(consume, NULL), NULL);
	bpfprof_frame_mark(NULL);
	printf("%zu\n", now_ns(CLOCK_MONOTONIC));
}

static void numbered(void)
{
	for (long number = 0; number < number_argument(0); number++) {
		BPFPROF_ZONE(NULL, "zone");

		bpfprof_counter(NULL, "number", (double)number);
	}
	if (bpfprof_active())
		stop_and_print();
}

static void *end_zone(void *zone)
{
	CHECK(bpfprof_zone_end(*(bpfprof_zone *)zone) == -EINVAL);
	return NULL;
}

static void unbalanced(void)
{
	bpfprof_zone outer = bpfprof_zone_begin(NULL, "outer");
	bpfprof_zone inner = bpfprof_zone_begin(NULL, "inner");
	bpfprof_zone twice = bpfprof_zone_begin(NULL, "twice");

	CHECK(!bpfprof_zone_end(0) && !bpfprof_zone_end(twice));
	CHECK(bpfprof_zone_end(twice) == -EINVAL && bpfprof_zone_end(12345) == -EINVAL);
	pthread_join(start_thread(end_zone, &inner), NULL);
	bpfprof_instant(NULL, "still inside");
	CHECK(!bpfprof_zone_end(outer) && bpfprof_zone_end(inner) == -EINVAL);
	bpfprof_zone_begin(NULL, "never ended");
}

static void *brief_life(void *unused)
{
	bpfprof_zone_begin(NULL, "left open");
	return unused;
}

static void thread_churn(void)
{
	for (long count = number_argument(0); count--;)
		pthread_join(start_thread(brief_life, NULL), NULL);
}

static pthread_barrier_t all_alive;

static void *live_with_the_others(void *unused)
{
	BPFPROF_ZONE("wanted", "alive");
	bpfprof_instant("wanted", "arrived");
	bpfprof_instant("unwanted", "arrived");
	pthread_barrier_wait(&all_alive);
	return unused;
}

/* Each thread has three wanted events. */
static void threads_at_once(void)
{
	long count = number_argument(0);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	pthread_attr_setguardsize(&small, 0);
	pthread_barrier_init(&all_alive, NULL, count);
	for (long index = 0; index < count; index++)
		CHECK(!pthread_create(&threads[index], &small, live_with_the_others, NULL));
	for (long index = 0; index < count; index++)
		pthread_join(threads[index], NULL);
	free(threads);
	if (bpfprof_active())
		stop_and_print();
}

/* As setproctitle() does. */
static void titled(void)
{
	static const char title[] = "db -phunter2";

	memcpy(program_invocation_short_name, title, sizeof(title));
	pthread_setname_np(pthread_self(), title);
	bpfprof_instant(NULL, "working");
}

static void *count_on_a_thread(void *unused)
{
	for (int number = 0; number < 1000; number++)
		bpfprof_counter(NULL, "number", number);
	return unused;
}

static void four_counters(void)
{
	pthread_t threads[4];

	for (int index = 0; index < 4; index++)
		threads[index] = start_thread(count_on_a_thread, NULL);
	for (int index = 0; index < 4; index++)
		pthread_join(threads[index], NULL);
}

static void endless_names(void)
{
	char name[900];

	for (int number = 0; number < 5000; number++) {
		snprintf(name, sizeof(name), "%0898d", number);
		bpfprof_instant(NULL, name);
	}
}

void __cyg_profile_func_enter(void *function, void *call_site); /* NOLINT */
void __cyg_profile_func_exit(void *function, void *call_site);  /* NOLINT */

APART static void call_into_libc(void)
{
	__cyg_profile_func_enter(abort, __builtin_return_address(0));
	__cyg_profile_func_exit(abort, __builtin_return_address(0));
}

/* Any system call ends the process. It fills a small ring many times over. */
static void *play_audio(void *unused)
{
	struct sock_filter kill = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
	char name[] = "a";

	bpfprof_name_thread("audio");
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &kill }));
	for (stage = 1; stage == 1;)
		continue;
	for (int round = 0; round < 5000; round++) {
		BPFPROF_ZONE("audio", name);

		name[0] = (char)('a' + round % 26);
		bpfprof_instant("audio", name);
		bpfprof_counter("audio", name, round);
		bpfprof_flow_begin("audio", name, round);
		bpfprof_frame_mark(name);
		bpfprof_zone_end(1);
		call_into_libc();
	}
	for (stage = 3; stage;)
		continue;
	return unused;
}

static int with_the_loader_locked(struct dl_phdr_info *info, size_t size, void *unused)
{
	size_t allocated = mallinfo2().uordblks;

	(void)info, (void)size, (void)unused;
	for (stage = 2; stage == 2;)
		usleep(1000);
	CHECK(mallinfo2().uordblks == allocated);
	return 1;
}

/* The session starts after the thread's first event, and the thread outlives it. */
static void real_time(void)
{
	start_thread(play_audio, NULL);
	while (!stage)
		usleep(1000);
	CHECK(!bpfprof_start(NULL, "trace.json", 64));
	dl_iterate_phdr(with_the_loader_locked, NULL);
	stop_and_print();
}

static void spin_for_ms(uint64_t ms)
{
	uint64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		continue;
}

APART static void *hand_over_later(void *unused)
{
	bpfprof_name_thread("giver");
	usleep(60000);
	sem_post(&handed_over);
	return unused;
}

/* Each of three requests runs for 20 ms and sleeps for 40; then main waits for another thread. */
static void known_shares(void)
{
	pthread_t giver;

	for (int round = 0; round < 3; round++) {
		BPFPROF_ZONE("server", "request");
		{
			BPFPROF_ZONE("server", "compute");

			spin_for_ms(20);
		}
		BPFPROF_ZONE("server", "rest");
		usleep(40000);
	}
	BPFPROF_ZONE("server", "receive");
	giver = start_thread(hand_over_later, NULL);
	sem_wait(&handed_over);
	pthread_detach(giver);
}

static void crash(void)
{
	BPFPROF_ZONE(NULL, "doomed");

	bpfprof_instant(NULL, "last words");
	raise(SIGKILL);
}

static void fork_then_exec(void)
{
	pid_t child;

	BPFPROF_ZONE(NULL, "parent");
	child = fork();
	if (child) {
		await_child(child);
		return;
	}
	closefrom(STDERR_FILENO + 1);
	bpfprof_zone_begin(NULL, "child");
	execl("/proc/self/exe", "events", "numbered", "1", NULL);
}

/* Far faster than the recorder empties a small ring. */
static void outrun_the_recorder(void)
{
	bpfprof_zone ended_unseen;

	BPFPROF_ZONE(NULL, "outer");
	ended_unseen = bpfprof_zone_begin(NULL, "ended unseen");
	for (long count = number_argument(0); count--;)
		bpfprof_instant(NULL, "flood");
	bpfprof_zone_end(ended_unseen);
	puts("flooded");
	fflush(stdout);
	getchar();
	BPFPROF_ZONE(NULL, "afterwards");
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(every_kind),          SCENARIO(numbered),        SCENARIO(unbalanced),
		SCENARIO(thread_churn),        SCENARIO(threads_at_once), SCENARIO(titled),
		SCENARIO(four_counters),       SCENARIO(endless_names),   SCENARIO(real_time),
		SCENARIO(known_shares),        SCENARIO(crash),           SCENARIO(fork_then_exec),
		SCENARIO(outrun_the_recorder),
	};

	return argc > 1 ? RUN_SCENARIO(scenarios, argv) : 2;
}
