/* The session controller. Most of these check themselves. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "scenario.h"

enum {
	RACERS = 4,
	RACE_ROUNDS = 25,
};

static atomic_int winners;
static atomic_bool is_over;
static pthread_barrier_t barrier;

static void life_cycle(void)
{
	struct bpfprof_result result = { .size = sizeof(result), .path = "stale" };
	struct stat status;
	uint64_t first;

	CHECK(!bpfprof_active() && !bpfprof_recording() && !bpfprof_session_generation());
	CHECK(bpfprof_stop(&result) == -ESRCH && !*result.path && bpfprof_clear() == -ESRCH);
	CHECK(!bpfprof_start(NULL, "first.json", 0) && bpfprof_active() && bpfprof_recording());
	first = bpfprof_session_generation();
	CHECK(!bpfprof_start("other", "/no/such/place", 1) &&
	      bpfprof_session_generation() == first);
	bpfprof_instant("any", "kept");
	CHECK(!bpfprof_stop(&result) && !stat("first.json", &status));
	CHECK(result.bytes == (uint64_t)status.st_size && result.events == 1 && !result.dropped);
	CHECK(*result.path == '/' && !strcmp(strrchr(result.path, '/'), "/first.json"));
	CHECK(!bpfprof_active() && !bpfprof_recording() && !bpfprof_session_generation());
	CHECK(!bpfprof_start(NULL, "second.json", 0) && first &&
	      bpfprof_session_generation() > first);
	CHECK(!bpfprof_stop(&result) && !result.events);
}

static void ownership(void)
{
	bpfprof_token first;
	bpfprof_token second = 1;

	CHECK(!bpfprof_start_exclusive(NULL, "first.json", 0, &first) && first);
	CHECK(bpfprof_start_exclusive(NULL, "second.json", 0, &second) == -EBUSY && !second);
	CHECK(access("second.json", F_OK));
	CHECK(bpfprof_ownership_status(first) == BPFPROF_ACTIVE_MINE);
	CHECK(bpfprof_ownership_status(second) == BPFPROF_ACTIVE_NOT_MINE);
	CHECK(bpfprof_stop_owned(second, NULL) == -EPERM && bpfprof_active());
	CHECK(!bpfprof_stop(NULL) && bpfprof_ownership_status(first) == BPFPROF_INACTIVE);
	CHECK(bpfprof_stop_owned(first, NULL) == -ESRCH);
	CHECK(!bpfprof_start_exclusive(NULL, "second.json", 0, &second) && second != first);
	CHECK(bpfprof_ownership_status(first) == BPFPROF_ACTIVE_NOT_MINE);
	CHECK(bpfprof_stop_owned(first, NULL) == -EPERM && !bpfprof_stop_owned(second, NULL));
}

static void *race_to_start(void *unused)
{
	for (int round = 0; round < RACE_ROUNDS; round++) {
		struct bpfprof_result result = { 0 };
		bpfprof_token token;

		pthread_barrier_wait(&barrier);
		winners += !bpfprof_start_exclusive(NULL, "race.pftrace", 64, &token);
		pthread_barrier_wait(&barrier);
		CHECK(!token || !bpfprof_clear());
		CHECK(!bpfprof_stop_owned(token, &result) == !!token);
	}
	return unused;
}

static void *record_all_the_while(void *unused)
{
	while (!is_over) {
		BPFPROF_ZONE("race", "zone");

		bpfprof_instant("race", "instant");
		sched_yield();
	}
	return unused;
}

static void one_of_many_starts_wins(void)
{
	pthread_t bystander = start_thread(record_all_the_while, NULL);
	pthread_t racers[RACERS];

	pthread_barrier_init(&barrier, NULL, RACERS);
	for (int index = 0; index < RACERS; index++)
		racers[index] = start_thread(race_to_start, NULL);
	for (int index = 0; index < RACERS; index++)
		pthread_join(racers[index], NULL);
	is_over = true;
	pthread_join(bystander, NULL);
	CHECK(winners == RACE_ROUNDS);
}

static void attachments(void)
{
	CHECK(bpfprof_detach() == -EINVAL && !bpfprof_attachment_count());
	CHECK(!bpfprof_attach() && !bpfprof_active() && !bpfprof_start(NULL, "trace.json", 0));
	{
		BPFPROF_SCOPED_ATTACHMENT();

		CHECK(bpfprof_attachment_count() == 2);
	}
	CHECK(bpfprof_attachment_count() == 1 && bpfprof_active());
	CHECK(!bpfprof_detach() && !bpfprof_active() && bpfprof_detach() == -EINVAL);
}

static void record_once(const char *path, const char *name)
{
	CHECK(!bpfprof_start(NULL, path, 0));
	bpfprof_instant(NULL, name);
	CHECK(!bpfprof_stop(NULL));
}

/* With BPFPROF_TRACE_PATH set. */
static void paths_used_again(void)
{
	record_once(NULL, "first");
	record_once(NULL, "second");
	record_once("own.json", "replaced");
	record_once("own.json", "kept");
	CHECK(!bpfprof_attach() && !bpfprof_detach());
	record_once("own.json", "next user");
	record_once("own.json", "next user again");
}

/* The child starts when its parent has no session, and goes on after its parent's trace is gone. */
static void child_after_the_stop(void)
{
	pid_t child;

	record_once(NULL, "parent");
	child = fork();
	if (!child) {
		record_once(NULL, "child");
		CHECK(!rename("env.json", "moved.json"));
		record_once(NULL, "child again");
		_exit(0);
	}
	await_child(child);
}

static void struct_sizes(void)
{
	struct {
		struct bpfprof_options options;
		uint64_t added;
	} newer = { { .size = sizeof(newer), .path = "trace.json" }, .added = 1 };
	struct {
		struct bpfprof_result result;
		uint64_t added;
	} outcome = { { .size = 8 }, .added = 7 };

	CHECK(bpfprof_start_with(&newer.options, NULL) == -E2BIG);
	CHECK(bpfprof_start_with(&(struct bpfprof_options){ .size = 8 }, NULL) == -EINVAL);
	CHECK(bpfprof_start_with(&(struct bpfprof_options){ .flags = 2 }, NULL) == -EINVAL);
	CHECK(bpfprof_start(NULL, NULL, SIZE_MAX) == -EINVAL);
	newer.added = 0;
	CHECK(!bpfprof_start_with(&newer.options, NULL));
	CHECK(bpfprof_stop(&outcome.result) == -EINVAL && bpfprof_active());
	outcome.result.size = sizeof(outcome);
	CHECK(!bpfprof_stop(&outcome.result) && outcome.result.bytes && outcome.added == 7);
}

static void bad_outputs(void)
{
	struct rlimit small = { 100, 100 };
	struct bpfprof_result result = { 0 };
	int reader;

	CHECK(bpfprof_start(NULL, "missing/trace.json", 0) == -ENOENT && !bpfprof_active());
	CHECK(bpfprof_start(NULL, ".", 0) == -EISDIR);
	CHECK(!mkfifo("fifo", 0600) && bpfprof_start(NULL, "fifo", 0) == -ENXIO);
	reader = open("fifo", O_RDONLY | O_NONBLOCK);
	CHECK(!bpfprof_start(NULL, "fifo", 0) && !close(reader) && bpfprof_stop(&result) == -EPIPE);
	CHECK(!bpfprof_start(NULL, "/dev/full", 0) && bpfprof_stop(&result) == -ENOSPC);
	CHECK(!bpfprof_active() && !strcmp(result.path, "/dev/full"));
	CHECK(!bpfprof_start(NULL, "trace.json", 0) && !setrlimit(RLIMIT_FSIZE, &small));
	CHECK(bpfprof_stop(&result) == -EFBIG && result.bytes == small.rlim_cur);
}

static void no_signal_is_handled(void)
{
	struct sigaction before[SIGSYS + 1];
	struct sigaction after;

	for (int number = 1; number <= SIGSYS; number++)
		sigaction(number, NULL, &before[number]);
	CHECK(!bpfprof_start(NULL, "trace.json", 0));
	bpfprof_instant(NULL, NULL);
	for (int number = 1; number <= SIGSYS; number++)
		CHECK(!sigaction(number, NULL, &after) &&
		      after.sa_handler == before[number].sa_handler);
}

/* As a daemon does. */
static void descriptors_closed(void)
{
	int own;

	CHECK(!bpfprof_start(NULL, "trace.json", 0));
	bpfprof_instant(NULL, "kept");
	closefrom(STDERR_FILENO + 1);
	own = open("own", O_WRONLY | O_CREAT, 0600);
	CHECK(!chdir("/") && !bpfprof_stop(NULL) && !lseek(own, 0, SEEK_END));
}

static void ring_is_touched_as_used(void)
{
	struct bpfprof_options options = { .path = "trace.json",
					   .ring_kb = 16384,
					   .flags = BPFPROF_PREFAULT };
	long resident_kb = process_status("VmRSS:");
	long mapped_kb = process_status("VmSize:");

	CHECK(!bpfprof_start(NULL, "trace.json", 0));
	bpfprof_instant(NULL, "one");
	CHECK(process_status("VmSize:") - mapped_kb > 80L * 1024);
	CHECK(process_status("VmRSS:") - resident_kb < 8192);
	CHECK(!bpfprof_stop(NULL) && !bpfprof_start_with(&options, NULL));
	CHECK(process_status("VmRSS:") - resident_kb > 12288);
}

static void await_no_session(void)
{
	while (bpfprof_active())
		usleep(1000);
}

static void timer_stops_its_own_session(void)
{
	setenv("BPFPROF_TRACE_SECONDS", "0.02", 1);
	CHECK(!bpfprof_start(NULL, "trace.json", 0));
	await_no_session();
	CHECK(!bpfprof_start(NULL, "cancelled.json", 0));
	bpfprof_stop(NULL);
	unsetenv("BPFPROF_TRACE_SECONDS");
	CHECK(!bpfprof_start(NULL, "later.json", 0));
	usleep(60000);
	CHECK(bpfprof_active());
}

static void cleared(void)
{
	bpfprof_zone before;
	uint64_t generation;

	CHECK(!bpfprof_start("kept", "trace.json", 0));
	generation = bpfprof_session_generation();
	before = bpfprof_zone_begin("kept", "before");
	CHECK(!bpfprof_clear() && bpfprof_session_generation() == generation);
	bpfprof_instant("kept", "after");
	bpfprof_instant("other", "filtered");
	CHECK(!bpfprof_zone_end(before));
}

static void default_path(void)
{
	CHECK(!bpfprof_start(NULL, NULL, 0));
	stop_and_print();
}

static void one_instant(void)
{
	bpfprof_instant(NULL, arguments[0]);
}

static void forked(void)
{
	bpfprof_zone zone = bpfprof_zone_begin(NULL, "across the fork");
	pid_t child = fork();

	if (!child) {
		CHECK(!bpfprof_zone_end(zone));
		bpfprof_instant(NULL, "child, before its start");
		CHECK(!bpfprof_active() && bpfprof_stop(NULL) == -ESRCH);
		exit(0);
	}
	await_child(child);
	child = fork();
	if (!child) {
		execl("/proc/self/exe", "sessions", "one_instant", "executed child", NULL);
		_exit(1);
	}
	await_child(child);
	printf("%d\n", child);
	bpfprof_instant(NULL, "parent");
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(life_cycle),
		SCENARIO(ownership),
		SCENARIO(one_of_many_starts_wins),
		SCENARIO(attachments),
		SCENARIO(struct_sizes),
		SCENARIO(paths_used_again),
		SCENARIO(child_after_the_stop),
		SCENARIO(bad_outputs),
		SCENARIO(no_signal_is_handled),
		SCENARIO(descriptors_closed),
		SCENARIO(ring_is_touched_as_used),
		SCENARIO(timer_stops_its_own_session),
		SCENARIO(cleared),
		SCENARIO(default_path),
		SCENARIO(one_instant),
		SCENARIO(forked),
	};

	return argc > 1 ? RUN_SCENARIO(scenarios, argv) : 2;
}
