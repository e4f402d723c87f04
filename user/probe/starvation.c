#include "probe/starvation.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "target/proc_text.h"

#define MIN_WINDOW_NS (50 * NS_PER_MS)
#define RAISED_NS (2 * NS_PER_SECOND)

enum {
	/* A thread is starved below 1/8 of a CPU. */
	STARVED_SHARE_DIVISOR = 8,
	/* The start of /proc/TID/stat: the id, the name and the state. */
	BYTES_UP_TO_STATE = 64,
};

void starvation_guard_enter(struct starvation_guard *guard, bool has_finished_one)
{
	guard->unfinished_batches -= has_finished_one;
	if (guard->tid || pthread_getcpuclockid(pthread_self(), &guard->cpu_clock))
		return;
	guard->usual_niceness = getpriority(PRIO_PROCESS, gettid());
	guard->usual_policy = sched_getscheduler(0);
	guard->tid = gettid();
}

static uint64_t cpu_ns_of(const struct starvation_guard *guard)
{
	struct timespec used = { 0 };

	clock_gettime(guard->cpu_clock, &used);
	return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

/* Without malloc, whose lock the thread may hold. */
static bool is_blocked(const struct starvation_guard *guard)
{
	char path[sizeof("/proc/self/task/-2147483648/stat")];
	char status[BYTES_UP_TO_STATE + 1] = "";
	AUTO_CLOSE int fd = -1;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", guard->tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, status, BYTES_UP_TO_STATE) > 0 && proc_text_is_asleep(status);
}

static void raise_priority(struct starvation_guard *guard, uint64_t now)
{
	/* A command that the thread starts must not inherit this. */
	sched_setscheduler(guard->tid, guard->usual_policy | SCHED_RESET_ON_FORK,
			   &(struct sched_param){ 0 });
	setpriority(PRIO_PROCESS, guard->tid, PRIO_MIN);
	guard->raised_until = now + RAISED_NS;
}

void starvation_guard_relax(struct starvation_guard *guard)
{
	if (guard->raised_until)
		setpriority(PRIO_PROCESS, guard->tid, guard->usual_niceness);
	guard->raised_until = 0;
}

void starvation_guard_check(struct starvation_guard *guard, bool adds_batch)
{
	bool is_busy = atomic_fetch_add(&guard->unfinished_batches, adds_batch);
	uint64_t now = clock_now();
	uint64_t elapsed = now - guard->busy_since;
	uint64_t cpu_ns;

	/* A user who lowered the priority meant it. */
	if (!guard->tid || guard->usual_niceness > 0 || (is_busy && elapsed < MIN_WINDOW_NS))
		return;
	cpu_ns = cpu_ns_of(guard);
	if (is_busy && guard->busy_since &&
	    cpu_ns - guard->cpu_ns_then < elapsed / STARVED_SHARE_DIVISOR && !is_blocked(guard))
		raise_priority(guard, now);
	else if (now > guard->raised_until)
		starvation_guard_relax(guard);
	guard->busy_since = now;
	guard->cpu_ns_then = cpu_ns;
}
