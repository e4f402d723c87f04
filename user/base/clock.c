#include "base/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return clock_from_timespec(now);
}

uint64_t clock_now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_unix_now(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t clock_unix_offset(void)
{
	int64_t namespace_offset = clock_namespace_offset();
	uint64_t before;
	uint64_t unix_time;

	/* Retry if preempted between the readings, which would look like a clock step. */
	do {
		before = clock_now();
		unix_time = clock_unix_now();
	} while (clock_now() - before > NS_PER_MS);
	return (int64_t)(unix_time - before) + namespace_offset;
}

int64_t clock_tai_offset(void)
{
	const int64_t second = NS_PER_SECOND;
	uint64_t unix_time = clock_unix_now();

	return (int64_t)(read_clock(CLOCK_TAI) - unix_time) / second * second;
}

/* libbpfprof calls this too, and may not allocate. */
int64_t clock_namespace_offset(void)
{
	AUTO_CLOSE int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
	char offsets[128] = "";
	bool was_read = fd >= 0 && read(fd, offsets, sizeof(offsets) - 1) > 0;
	char *line = was_read ? strstr(offsets, "monotonic") : NULL;
	int64_t seconds;

	if (!line)
		return 0;
	seconds = strtoll(line + strlen("monotonic"), &line, 10);
	return seconds * (int64_t)NS_PER_SECOND + strtoll(line, NULL, 10);
}

int clock_ms_until(uint64_t deadline)
{
	uint64_t now = clock_now();

	if (deadline <= now)
		return 0;
	return (int)MIN((deadline - now - 1) / NS_PER_MS + 1, INT_MAX);
}
