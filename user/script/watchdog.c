#include "script/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

/* A handler's exit() wakes only whoever drains the output. */
#define EXIT_CHECK_NS (200 * NS_PER_MS)

static void *watch(void *context)
{
	struct watchdog *watchdog = context;
	struct runtime *runtime = watchdog->programs->script->runtime;
	struct pollfd ends[] = { { watchdog->alarm, POLLIN, 0 },
				 { watchdog->signal_fd, POLLIN, 0 },
				 { watchdog->command_pidfd, POLLIN, 0 } };

	sem_wait(&watchdog->armed);
	for (uint64_t now; (now = clock_now()) < watchdog->deadline && !runtime_is_over(runtime);) {
		struct timespec wait =
			clock_to_timespec(MIN(watchdog->deadline - now, EXIT_CHECK_NS));

		if (ppoll(ends, ARRAY_LENGTH(ends), &wait, NULL) > 0)
			break;
	}
	runtime_halt_events(runtime);
	programs_detach(watchdog->programs);
	return NULL;
}

int watchdog_start(struct watchdog *watchdog, struct error *err)
{
	watchdog->alarm = eventfd(0, EFD_CLOEXEC);
	if (watchdog->alarm < 0)
		return error_set(err, errno, "cannot watch the script: %s", strerror(errno));
	sem_init(&watchdog->armed, 0, 0);
	watchdog->is_running =
		!thread_start(&watchdog->thread, "watchdog", 0, watch, watchdog, err);
	if (watchdog->is_running)
		return 0;
	file_close(&watchdog->alarm);
	return -err->code;
}

void watchdog_arm(struct watchdog *watchdog, uint64_t deadline)
{
	watchdog->deadline = deadline;
	if (watchdog->is_running)
		sem_post(&watchdog->armed);
}

void watchdog_trigger(struct watchdog *watchdog)
{
	if (!watchdog->is_running)
		return;
	eventfd_write(watchdog->alarm, 1);
	sem_post(&watchdog->armed);
}

void watchdog_join(struct watchdog *watchdog)
{
	if (!watchdog->is_running)
		return;
	watchdog_trigger(watchdog);
	pthread_join(watchdog->thread, NULL);
	file_close(&watchdog->alarm);
	watchdog->is_running = false;
}
