#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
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

/* 0 if the file is not kept. */
static char first_byte_of(struct recent_files *recent, const struct code_mapping *mapping)
{
	AUTO_CLOSE int fd = recent_files_open(recent, mapping);
	char byte = 0;

	if (fd >= 0)
		assert_int_equal(file_read_at(fd, &byte, 1, 0), 0);
	return byte;
}

TEST(a_mapped_file_stays_open_while_it_is_mapped_between_sweeps)
{
	int fds[] = { file_holding("a", 1), file_holding("b", 1) };
	struct code_mapping busy = mapping_of(fds[0], "/same");
	struct code_mapping idle = mapping_of(fds[1], "/same");
	struct recent_files recent = { 0 };

	recent_files_add(&recent, &busy, fds[0]);
	recent_files_add(&recent, &idle, fds[1]);
	file_close(&fds[0]);
	file_close(&fds[1]);
	assert_int_equal(first_byte_of(&recent, &idle), 'b');
	for (int sweep = 0; sweep < 2; sweep++) {
		recent_files_sweep(&recent);
		assert_int_equal(first_byte_of(&recent, &busy), 'a');
	}
	assert_int_equal(first_byte_of(&recent, &idle), 0);
	recent_files_free(&recent);
}

TEST(a_mapped_file_whose_device_is_not_the_reported_one_is_not_kept)
{
	AUTO_CLOSE int fd = file_holding("a", 1);
	struct code_mapping snapshot = mapping_of(fd, "/file");
	struct recent_files recent = { 0 };

	snapshot.device++;
	recent_files_add(&recent, &snapshot, fd);
	assert_int_equal(first_byte_of(&recent, &snapshot), 0);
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
	setpriority(PRIO_PROCESS, gettid(), 5);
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
	assert_memory_equal(niceness, ((int[]){ 5, 5, PRIO_MIN, 5 }), sizeof(niceness));
}
