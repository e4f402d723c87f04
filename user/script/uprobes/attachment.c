#include "script/uprobes/attachment.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "probe/diagnosis.h"
#include "probe/perf_ring.h"

enum {
	/* A thread cloned meanwhile by one that lacks the event shows up in the next listing. */
	THREAD_LISTINGS = 8,
	CLOSING_THREADS = 16,
};

/* The uprobe link's part of union bpf_attr. */
struct link_request {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	const char *path;
	const uint64_t *offsets, *semaphore_offsets, *cookies;
	uint32_t count, flags, pid, reserved;
};

void descriptors_close(struct descriptors *descriptors)
{
	vector_for_each(fd, &descriptors->fds)
		close(*fd);
	vector_free(&descriptors->fds);
}

static void *close_attachment(void *attachment)
{
	descriptors_close(&((struct attachment *)attachment)->held);
	return NULL;
}

/* Each close waits for RCU grace periods, which parallel threads can share. */
void attachments_close(struct attachment *attachments, size_t count)
{
	for (size_t next = 0; next < count;) {
		pthread_t threads[CLOSING_THREADS];
		size_t started = 0;
		struct error ignored;

		for (; next < count && started < CLOSING_THREADS; next++) {
			if (next + 1 < count && attachments[next].held.fds.count &&
			    !thread_start(&threads[started], "detach", 0, close_attachment,
					  &attachments[next], &ignored))
				started++;
			else
				close_attachment(&attachments[next]);
		}
		while (started)
			pthread_join(threads[--started], NULL);
	}
}

bool kernel_has_uprobe_links(void)
{
	return kernel_is_at_least(6, 10);
}

bool kernel_swaps_inherited_events(void)
{
	return !kernel_is_at_least(6, 12);
}

/* `fd` may be negative, with errno set. */
static int hold(struct descriptors *held, int fd)
{
	if (fd < 0)
		return errno == ESRCH ? 0 : -errno;
	vector_push(&held->fds, fd);
	return 0;
}

static int open_link(const struct attachment *attachment, pid_t pid, struct descriptors *held)
{
	const struct breakpoint_set *set = attachment->set;
	size_t count = set->breakpoints.count;
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", set->file->fd);
	AUTO_FREE uint64_t *columns = must_calloc(3 * count, sizeof(*columns));
	struct link_request request = {
		.program_fd = attachment->program_fd,
		.attach_type = ATTACH_UPROBE_LINK,
		.path = path,
		.offsets = columns,
		.semaphore_offsets = columns + count,
		.cookies = columns + 2 * count,
		.count = count,
		.pid = pid,
	};

	/* A uprobe link finds a process's mm only through its main thread. */
	if (pid && proc_status_number(pid, "VmSize") < 0 && proc_status_number(pid, "Threads") > 1)
		return -EPERM;
	for (size_t index = 0; index < count; index++) {
		const struct breakpoint *breakpoint = &set->breakpoints.items[index];

		columns[index] = breakpoint->offset;
		columns[count + index] = breakpoint->semaphore_offset;
		columns[2 * count + index] = attachment->key | breakpoint->offset;
	}
	return hold(held, (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request)));
}

/* An event inserts its breakpoints, and its program runs, without ever being enabled. */
static struct perf_event_attr attributes_of(const struct attachment *attachment)
{
	return (struct perf_event_attr){ .size = sizeof(struct perf_event_attr),
					 .type = PERF_TYPE_TRACEPOINT,
					 .config = attachment->event_id,
					 .disabled = true };
}

static int open_on_threads(const struct attachment *attachment, pid_t pid, struct descriptors *held)
{
	struct perf_event_attr attributes = attributes_of(attachment);
	struct hash_map opened = { 0 };
	size_t known = SIZE_MAX;
	int result = 0;

	attributes.inherit = true;
	attributes.inherit_thread = !attachment->follows_children;
	/* The kernel does not swap perf contexts whose events have per-thread PERF_SAMPLE_READ. */
	if (!kernel_swaps_inherited_events())
		attributes.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	for (int listing = 0; listing < THREAD_LISTINGS && known != opened.count; listing++) {
		AUTO_PIDS struct pid_list tids = { 0 };

		known = opened.count;
		proc_list_threads(pid, &tids);
		vector_for_each(tid, &tids) {
			if (result || hash_map_get(&opened, *tid))
				continue;
			hash_map_set(&opened, *tid, 1);
			result = hold(held, perf_open(&attributes, *tid, -1));
		}
	}
	hash_map_free(&opened);
	return result;
}

/* The program belongs to the trace event, so one link serves every task. It must not be on an event
 * that is inherited: the first child to exit would detach it. */
int attachment_anchor(struct attachment *attachment, pid_t pid, struct descriptors *held)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = attachment->key);
	struct perf_event_attr attributes = attributes_of(attachment);
	AUTO_PIDS struct pid_list tids = { 0 };
	int event = perf_open(&attributes, pid ? pid : -1, pid ? -1 : sched_getcpu());
	int result;

	/* Its main thread may have exited. */
	if (event < 0 && errno == ESRCH) {
		proc_list_threads(pid, &tids);
		errno = ESRCH;
	}
	for (size_t index = 0; event < 0 && errno == ESRCH && index < tids.count; index++)
		event = perf_open(&attributes, tids.items[index], -1);
	result = hold(held, event);
	if (event < 0 || attachment->has_program)
		return result;
	attachment->has_program = true;
	return hold(held, bpf_link_create(attachment->program_fd, event, BPF_PERF_EVENT, &options));
}

int attachment_open(struct attachment *attachment, pid_t pid, struct descriptors *held)
{
	int result;

	if (!attachment->is_inherited)
		return open_link(attachment, pid, held);
	result = attachment_anchor(attachment, pid, held);
	return result || !pid ? result : open_on_threads(attachment, pid, held);
}
