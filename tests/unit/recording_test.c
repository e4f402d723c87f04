#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/starvation.h"
#include "record/recent_files.h"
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

struct stuck_taker {
	struct starvation_guard guard;
	pthread_barrier_t meeting;
	bool may_be_raised;
};

static void *take_nothing(void *context)
{
	struct stuck_taker *taker = context;

	taker->may_be_raised = !setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	setpriority(PRIO_PROCESS, gettid(), -5);
	starvation_guard_enter(&taker->guard, false);
	pthread_barrier_wait(&taker->meeting);
	pthread_barrier_wait(&taker->meeting);
	return NULL;
}

/* Its niceness after a round that comes a whole window later. */
static int after_a_round(struct stuck_taker *taker, bool has_finished_all)
{
	usleep(60000);
	if (has_finished_all)
		taker->guard.unfinished_batches = 0;
	starvation_guard_check(&taker->guard);
	return getpriority(PRIO_PROCESS, taker->guard.tid);
}

TEST(a_thread_is_raised_only_while_it_has_work_and_gets_no_cpu)
{
	struct stuck_taker taker = { 0 };
	pthread_t thread;
	int niceness[4];

	pthread_barrier_init(&taker.meeting, NULL, 2);
	assert_int_equal(pthread_create(&thread, NULL, take_nothing, &taker), 0);
	pthread_barrier_wait(&taker.meeting);
	niceness[0] = after_a_round(&taker, true);
	niceness[1] = after_a_round(&taker, true);
	niceness[2] = after_a_round(&taker, false);
	taker.guard.raised_until = 1;
	niceness[3] = after_a_round(&taker, true);
	pthread_barrier_wait(&taker.meeting);
	pthread_join(thread, NULL);
	if (!taker.may_be_raised)
		skip();
	assert_memory_equal(niceness, ((int[]){ -5, -5, PRIO_MIN, -5 }), sizeof(niceness));
}
