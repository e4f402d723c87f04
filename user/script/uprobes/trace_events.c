#include "script/uprobes/trace_events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "probe/tracefs.h"

#define GROUP_PREFIX "bpfprof_"

enum {
	GROUP_BYTES = sizeof(GROUP_PREFIX) + 16,
	/* A task that is exiting may hold its event a little longer than we hold ours. */
	REMOVAL_TRIES = 1000,
	REMOVAL_PAUSE_US = 10000,
};

struct trace_events {
	int root;
	/* uprobe_events, with a shared lock for as long as our group may exist. */
	int definitions;
	char group[GROUP_BYTES];
	unsigned int count;
	pid_t janitor;
	/* The janitor process cleans up when this is closed. */
	int janitor_pipe;
};

/* Safe after a fork. */
static void remove_group(int definitions, const char *group, int tries)
{
	char command[GROUP_BYTES + 4];
	char *end = stpcpy(stpcpy(stpcpy(command, "-:"), group), "/\n");

	while (write(definitions, command, end - command) < 0 && errno == EBUSY && --tries)
		usleep(REMOVAL_PAUSE_US);
}

/* Removes the groups of a run that was killed together with its janitor. */
static void remove_stale_groups(const struct trace_events *events)
{
	AUTO_FREE char *text = NULL;
	char group[GROUP_BYTES] = "";

	if (flock(events->definitions, LOCK_EX | LOCK_NB))
		return;
	text = file_read_text_in(events->root, "uprobe_events");
	for (char *rest = text; rest;) {
		const char *line = strsep(&rest, "\n");

		if (!text_starts_with(line, "p:" GROUP_PREFIX) ||
		    strcspn(line + 2, "/") != GROUP_BYTES - 1 ||
		    !strncmp(line + 2, group, GROUP_BYTES - 1))
			continue;
		memcpy(group, line + 2, GROUP_BYTES - 1);
		remove_group(events->definitions, group, 1);
	}
}

static __attribute__((noreturn)) void run_janitor(const struct trace_events *events,
						  int janitor_pipe)
{
	int definitions = fcntl(events->definitions, F_DUPFD, STDERR_FILENO);
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "uprobe-janitor");
	dup2(janitor_pipe, STDIN_FILENO);
	dup2(definitions, STDOUT_FILENO);
	closefrom(STDERR_FILENO);
	if (!read(STDIN_FILENO, &byte, 1))
		remove_group(STDOUT_FILENO, events->group, REMOVAL_TRIES);
	_exit(0);
}

static int start_janitor(struct trace_events *events)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	events->janitor_pipe = ends[1];
	events->janitor = fork();
	if (!events->janitor)
		run_janitor(events, ends[0]);
	close(ends[0]);
	return events->janitor < 0 ? -1 : 0;
}

static int prepare(struct trace_events *events)
{
	uint64_t number;

	events->root = tracefs_open();
	if (events->root < 0 || getrandom(&number, sizeof(number), 0) < 0)
		return -1;
	/* Truncating it would remove everybody's definitions. */
	events->definitions =
		openat(events->root, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
	if (events->definitions < 0)
		return -1;
	snprintf(events->group, sizeof(events->group), GROUP_PREFIX "%016" PRIx64, number);
	remove_stale_groups(events);
	return flock(events->definitions, LOCK_SH) ? -1 : start_janitor(events);
}

struct trace_events *trace_events_open(void)
{
	struct trace_events *events = must_calloc(1, sizeof(*events));
	int code;

	*events = (struct trace_events){ .root = -1, .definitions = -1, .janitor_pipe = -1 };
	if (!prepare(events))
		return events;
	code = errno;
	trace_events_close(events);
	errno = code;
	return NULL;
}

int trace_events_define(struct trace_events *events, const struct breakpoint_set *set)
{
	AUTO_FREE char *name = must_format("%s/set%u", events->group, events->count++);
	AUTO_BUFFER struct buffer lines = { 0 };
	int result;

	vector_for_each(breakpoint, &set->breakpoints)
		buffer_printf(&lines, "p:%s /proc/self/fd/%d:0x%" PRIx64 "(0x%" PRIx64 ")\n", name,
			      set->file->fd, breakpoint->offset, breakpoint->semaphore_offset);
	result = file_write_all(events->definitions, lines.items, lines.count);
	return result ? result : tracefs_event_id(events->root, name);
}

void trace_events_close(struct trace_events *events)
{
	if (!events)
		return;
	if (events->count)
		remove_group(events->definitions, events->group, REMOVAL_TRIES);
	if (events->janitor > 0) {
		kill(events->janitor, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(events->janitor, NULL, 0));
	}
	file_close(&events->janitor_pipe);
	file_close(&events->definitions);
	file_close(&events->root);
	free(events);
}
