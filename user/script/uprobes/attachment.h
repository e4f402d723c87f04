/* One set of breakpoints, and the kernel's two ways to put it into chosen processes alone. */
#pragma once

#include "script/uprobes/plan.h"

enum {
	/* BPF_TRACE_UPROBE_MULTI, which is newer than the oldest headers that we build with. */
	ATTACH_UPROBE_LINK = 48,
};

struct descriptors {
	VECTOR(int) fds;
};

void descriptors_close(struct descriptors *descriptors);

struct attachment {
	const struct breakpoint_set *set;
	/* A breakpoint's key is this, with its offset. */
	uint64_t key;
	int program_fd;
	/* None for every process. */
	struct pid_list pids;
	bool follows_children;
	/* Through a trace event, which needs tracefs; or else through a link for each process. */
	bool is_inherited;
	int event_id;
	bool has_program;
	/* What was opened for `pids`. */
	struct descriptors held;
};

/* Earlier kernels that have such links confine one to a thread, and not to its process. */
bool kernel_has_uprobe_links(void);

/* Before Linux 6.12, tasks with the same inherited events swap perf contexts at a context switch,
 * and one that exits removes the other's breakpoints. Each process then needs an anchor event. */
bool kernel_swaps_inherited_events(void);

/* Closes what they hold. */
void attachments_close(struct attachment *attachments, size_t count);

/* These add what they open to `held`, and return 0 or a negative errno. A process that has ended
 * is no failure. */

/* For a process, or with a `pid` of 0 for all. */
int attachment_open(struct attachment *attachment, pid_t pid, struct descriptors *held);

/* Opens an anchor: an event that is not inherited, and so keeps the breakpoints in the process. The
 * first also attaches the program. */
int attachment_anchor(struct attachment *attachment, pid_t pid, struct descriptors *held);
