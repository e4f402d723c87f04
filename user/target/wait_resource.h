/* What a blocked thread is waiting for, and who holds it, from /proc. A wait that never ends has no
 * waker to show that. Nothing here stops or disturbs a process. /proc must belong to our PID
 * namespace. */
#pragma once

#include "target/proc.h"

enum wait_resource_kind {
	RESOURCE_MUTEX,
	RESOURCE_FILE_LOCK,
	RESOURCE_EMPTY_PIPE,
	RESOURCE_FULL_PIPE,
};

struct wait_resource {
	enum wait_resource_kind kind;
	/* Its address or descriptor, which tells it from others of the process. */
	uint64_t id;
	/* A mutex's owner by glibc's own record, in the process's PID namespace. It comes from the
	 * target's memory, so it is not trusted. */
	uint32_t owner_tid;
	/* A file lock is flock()'s, not fcntl()'s. Neither kind blocks the other. */
	bool is_flock;
};

/* Returns false if the thread waits for none of these, or may not be inspected. */
bool wait_resource_of_thread(pid_t tid, struct wait_resource *resource);

/* For a file lock or a pipe. The caller frees the path, which may hold any bytes. */
char *wait_resource_path(pid_t tid, const struct wait_resource *resource);

struct holder_search {
	pid_t tid;
	const struct wait_resource *resource;
	/* The visible processes that have a lock on the file, or the pipe's other end; none for a
	 * mutex. The caller frees it. */
	struct pid_list holders;
};

/* Several at once, since it goes through every descriptor on the machine. */
void wait_resource_find_holders(struct holder_search *searches, size_t count);
