#include "probe/boost.h"

#include <errno.h>
#include <sched.h>

/* The lowest real-time priority delays no real-time work. */
int boost_begin(void)
{
	int policy = sched_getscheduler(0);
	int plain = policy & ~SCHED_RESET_ON_FORK;

	if (plain != SCHED_OTHER && plain != SCHED_BATCH && plain != SCHED_IDLE)
		return -1;
	return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) ? -1 : policy;
}

void boost_end(const int *policy)
{
	int saved_errno = errno;

	/* The starvation guard may have set another meanwhile. */
	if (*policy >= 0 && sched_getscheduler(0) == SCHED_FIFO)
		sched_setscheduler(0, *policy, &(struct sched_param){ 0 });
	errno = saved_errno;
}
