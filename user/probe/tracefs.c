#include "probe/tracefs.h"

#include <sched.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"

#define TRACEFS_PATH "/sys/kernel/tracing"

struct query {
	const char *path;
	long id;
};

/* The mount ends with this thread, and nothing else sees it. */
static void *read_in_own_namespace(void *context)
{
	struct query *query = context;

	if (!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	    !mount("tracefs", TRACEFS_PATH, "tracefs", 0, NULL))
		query->id = file_read_number(query->path, -1);
	return NULL;
}

long tracefs_event_id(const char *event)
{
	AUTO_FREE char *path = must_format(TRACEFS_PATH "/events/%s/id", event);
	struct query query = { path, file_read_number(path, -1) };
	pthread_t thread;
	struct error err;

	if (query.id < 0 &&
	    !thread_start(&thread, "bpfprof-tracefs", 0, read_in_own_namespace, &query, &err))
		pthread_join(thread, NULL);
	return query.id;
}
