/* What the recorder found out about waits that had not ended, and how that is stored: as valued
 * events, whose labels name the holders. */
#pragma once

#include "capture/event.h"
#include "capture/labels.h"

/* The kinds of resource that a finding can name. */
#define KIND_MUTEX "mutex"
#define KIND_FILE_LOCK "file_lock"
#define KIND_PIPE "pipe"

/* How notes in JSON, and those of format 1, tell a finding from a warning. */
#define FINDING_NOTE_PREFIX "still waiting: "

enum {
	FINDING_MAX_HOLDERS = 3,
};

struct finding_task {
	/* A tid for a thread, and otherwise a pid. */
	uint32_t id;
	char name[THREAD_NAME_BYTES];
};

struct finding {
	struct finding_task waiter;
	/* With the others that wait for the same. */
	uint64_t waiters;
	struct resource resource;
	/* It waits for a pipe's reader, not for its writer. */
	bool is_writing;
	bool is_deadlock;
	/* A thread for a mutex, and otherwise processes. The first few are listed. */
	uint64_t holder_count;
	struct finding_task holders[FINDING_MAX_HOLDERS];
};

/* Gives an event of VALUE_STILL_WAITING all but its time and its thread. */
void finding_encode(const struct finding *finding, struct catalog *catalog, struct event *event);

/* The resource's texts are the catalog's. */
struct finding finding_decode(const struct catalog *catalog, const struct event *event);

/* One printable line, or NULL if the event is no finding. The caller frees it. */
char *finding_describe(const struct catalog *catalog, const struct event *event);
