#include "base/memory_limit.h"

#include <limits.h>
#include <sys/resource.h>

#include "base/file.h"

/* From a line such as "VmRSS:   12 kB". */
static uint64_t bytes_in(const char *text, const char *key, uint64_t fallback)
{
	const char *line = text ? strstr(text, key) : NULL;

	return line ? strtoull(line + strlen(key), NULL, 10) << 10 : fallback;
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
	return limit - MIN(limit, used);
}

static uint64_t resource_limit(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) ? UINT64_MAX : limit.rlim_cur;
}

static uint64_t cgroup_limit(void)
{
	AUTO_FREE char *groups = file_read_text("/proc/self/cgroup");
	char *group = groups ? strstr(groups, "0::/") : NULL;
	uint64_t lowest = UINT64_MAX;

	if (!group)
		return lowest;
	group += strlen("0::");
	for (char *end = strchrnul(group, '\n'); end; end = strrchr(group, '/')) {
		AUTO_FREE char *path = NULL;
		long limit;

		*end = '\0';
		path = must_format("/sys/fs/cgroup%s/memory.max", group);
		limit = file_read_number(path, LONG_MAX);
		lowest = MIN(lowest, (uint64_t)limit);
	}
	return lowest;
}

uint64_t memory_available(void)
{
	AUTO_FREE char *machine = file_read_text("/proc/meminfo");
	AUTO_FREE char *own = file_read_text("/proc/self/status");
	const uint64_t limits[] = {
		bytes_in(machine, "MemAvailable:", INT64_MAX) + bytes_in(machine, "SwapFree:", 0),
		left_of(cgroup_limit(), bytes_in(own, "VmRSS:", 0)),
		left_of(resource_limit(RLIMIT_AS), bytes_in(own, "VmSize:", 0)),
		left_of(resource_limit(RLIMIT_DATA), bytes_in(own, "VmData:", 0)),
	};
	uint64_t lowest = UINT64_MAX;

	for (size_t index = 0; index < ARRAY_LENGTH(limits); index++)
		lowest = MIN(lowest, limits[index]);
	return lowest;
}
