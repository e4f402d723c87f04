#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "code/recent_files.h"
#include "debuginfo/debug_reader.h"
#include "probe/starvation.h"
#include "unit.h"

static struct code_mapping mapping_of(int fd, const char *path)
{
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	return (struct code_mapping){ .inode = status.st_ino,
				      .device = status.st_dev,
				      .path = path };
}

static bool is_kept(struct recent_files *recent, const struct code_mapping *mapping)
{
	AUTO_CLOSE int fd = recent_files_open(recent, mapping);

	if (fd >= 0)
		assert_int_equal(mapping_of(fd, "").inode, mapping->inode);
	return fd >= 0;
}

static struct code_mapping offer(struct recent_files *recent, int fd, uint64_t device_error)
{
	struct code_mapping mapping = mapping_of(fd, "/same");

	mapping.device += device_error;
	recent_files_add(recent, &mapping, fd);
	file_close(&fd);
	return mapping;
}

static int open_library(const char *name)
{
	struct statfs root;

	assert_int_equal(statfs("/usr", &root), 0);
	if (root.f_type != EXT4_SUPER_MAGIC && root.f_type != XFS_SUPER_MAGIC &&
	    root.f_type != TMPFS_MAGIC)
		skip();
	return open(system_library(name), O_RDONLY | O_CLOEXEC);
}

TEST(a_mapped_file_stays_open_while_it_is_mapped_between_sweeps)
{
	struct recent_files recent = { 0 };
	struct code_mapping busy = offer(&recent, open_library("libc.so.6"), 0);
	struct code_mapping idle = offer(&recent, open_library("libm.so.6"), 0);

	assert_true(is_kept(&recent, &idle));
	for (int sweep = 0; sweep < 2; sweep++) {
		recent_files_sweep(&recent);
		assert_true(is_kept(&recent, &busy));
	}
	assert_false(is_kept(&recent, &idle));
	recent_files_free(&recent);
}

TEST(a_mapped_file_on_another_mount_or_device_is_not_kept)
{
	struct recent_files recent = { 0 };
	struct code_mapping snapshot = offer(&recent, open_library("libc.so.6"), 1);
	struct code_mapping elsewhere = offer(&recent, file_holding("a", 1), 0);

	assert_false(is_kept(&recent, &snapshot));
	assert_false(is_kept(&recent, &elsewhere));
	recent_files_free(&recent);
}

/* Opens the C library as a process in another mount namespace has it, or else gives -1. */
static void *open_in_new_namespace(void *fd)
{
	*(int *)fd =
		unshare(CLONE_NEWNS) ? -1 : open(system_library("libc.so.6"), O_RDONLY | O_CLOEXEC);
	return NULL;
}

TEST(a_file_that_is_mapped_in_another_mount_namespace_is_kept_by_our_own_mount)
{
	AUTO_CLOSE int ours = open_library("libc.so.6");
	AUTO_CLOSE int theirs = -1;
	struct code_mapping mapping = mapping_of(ours, "");
	struct recent_files recent = { 0 };
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, open_in_new_namespace, &theirs), 0);
	pthread_join(thread, NULL);
	if (theirs < 0)
		skip();
	mapping.path = system_library("libm.so.6");
	recent_files_add(&recent, &mapping, theirs);
	assert_false(is_kept(&recent, &mapping));
	mapping.path = system_library("libc.so.6");
	recent_files_add(&recent, &mapping, theirs);
	assert_true(is_kept(&recent, &mapping));
	recent_files_free(&recent);
}

struct stuck_taker {
	struct starvation_guard guard;
	pthread_barrier_t meeting;
	bool may_be_raised;
	atomic_bool is_done;
};

static void *take_nothing(void *context)
{
	struct stuck_taker *taker = context;

	taker->may_be_raised = !setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	setpriority(PRIO_PROCESS, gettid(), -5);
	starvation_guard_enter(&taker->guard, false);
	pthread_barrier_wait(&taker->meeting);
	pthread_barrier_wait(&taker->meeting);
	while (!taker->is_done)
		sched_yield();
	return NULL;
}

static void wait_until_asleep(pid_t tid)
{
	AUTO_FREE char *path = must_format("/proc/self/task/%d/status", tid);

	for (;; usleep(1000)) {
		AUTO_FREE char *status = file_read_text(path);

		if (strstr(status, "State:\tS"))
			return;
	}
}

/* Its niceness after a round in which it got no CPU time. */
static int after_a_round(struct stuck_taker *taker, unsigned unfinished_batches)
{
	struct starvation_guard *guard = &taker->guard;
	struct timespec used;

	clock_gettime(guard->cpu_clock, &used);
	guard->cpu_ns_then = clock_from_timespec(used);
	/* So long a round that the time it takes to spin is nothing beside it. */
	guard->busy_since = 1;
	guard->unfinished_batches = unfinished_batches;
	starvation_guard_check(guard, true);
	return getpriority(PRIO_PROCESS, guard->tid);
}

TEST(a_thread_is_raised_only_while_it_has_work_and_waits_for_a_cpu)
{
	struct stuck_taker taker = { 0 };
	pthread_t thread;
	int niceness[4];

	pthread_barrier_init(&taker.meeting, NULL, 2);
	assert_int_equal(pthread_create(&thread, NULL, take_nothing, &taker), 0);
	pthread_barrier_wait(&taker.meeting);
	wait_until_asleep(taker.guard.tid);
	niceness[0] = after_a_round(&taker, 1);
	pthread_barrier_wait(&taker.meeting);
	niceness[1] = after_a_round(&taker, 0);
	niceness[2] = after_a_round(&taker, 1);
	taker.guard.raised_until = 1;
	niceness[3] = after_a_round(&taker, 0);
	taker.is_done = true;
	pthread_join(thread, NULL);
	if (!taker.may_be_raised)
		skip();
	assert_memory_equal(niceness, ((int[]){ -5, -5, PRIO_MIN, -5 }), sizeof(niceness));
}

static void assert_priority(struct debug_reader *reader, enum reader_priority priority, int policy,
			    int niceness)
{
	debug_reader_set_priority(reader, priority);
	assert_int_equal(sched_getscheduler(reader->pid), policy);
	assert_int_equal(getpriority(PRIO_PROCESS, reader->pid), MIN(niceness, PRIO_MAX - 1));
}

TEST(a_reader_takes_only_spare_time_if_it_can_be_raised_again)
{
	int usual = getpriority(PRIO_PROCESS, 0);
	struct debug_reader reader = { .pid = fork(), .channel = -1 };

	if (!reader.pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	assert_true(reader.pid > 0);
	if (setpriority(PRIO_PROCESS, reader.pid, usual - 1)) {
		/* At the last niceness, nothing shows whether there is a way back. */
		assert_priority(&reader, READER_IDLE,
				usual == PRIO_MAX - 1 ? SCHED_IDLE : SCHED_OTHER, usual + 10);
	} else {
		assert_priority(&reader, READER_IDLE, SCHED_IDLE, usual);
		assert_priority(&reader, READER_BACKGROUND, SCHED_OTHER, usual + 10);
		assert_priority(&reader, READER_IDLE, SCHED_IDLE, usual);
		assert_priority(&reader, READER_FOREGROUND, SCHED_OTHER, usual);
	}
	debug_reader_stop(&reader);
}
