#include "script/uprobes/follower.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "probe/boost.h"

enum {
	RESERVED_DESCRIPTORS = 16383,
};

struct follower {
	struct attachment *attachments;
	size_t attachment_count;
	int selected_tasks;
	struct routine_state *state;
	struct ring_buffer *reports;
	/* Watches the reports, `stop`, and each process's pidfd. */
	int epoll;
	int stop;
	pthread_t thread;
	/* From a pidfd to the struct descriptors that is held for its process. */
	struct hash_map processes;
	struct follower_counts counts;
};

static int watch(const struct follower *follower, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return epoll_ctl(follower->epoll, EPOLL_CTL_ADD, fd, &event);
}

/* Its pid may have been reused by an untraced process. */
static bool is_followed(const struct follower *follower, int pidfd)
{
	BOOST_IN_SCOPE;
	struct selected_task selection;

	return !bpf_map_lookup_elem(follower->selected_tasks, &pidfd, &selection);
}

static int take_report(void *context, void *bytes, size_t length)
{
	const struct unprobed_process *process = bytes;
	struct follower *follower = context;
	AUTO_CLOSE int pidfd = proc_open_pidfd((pid_t)process->pid);
	bool has_failed = pidfd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT;
	struct descriptors *held = NULL;
	bool is_late = false;

	(void)length;
	if (pidfd >= 0 && is_followed(follower, pidfd)) {
		held = must_calloc(1, sizeof(*held));
		has_failed = watch(follower, pidfd);
		hash_map_set_pointer(&follower->processes, file_release(&pidfd), held);
	}
	for (size_t index = 0; index < follower->attachment_count; index++) {
		struct attachment *attachment = &follower->attachments[index];
		bool has_inherited = attachment->is_inherited && process->reason == UNPROBED_NEW;
		pid_t pid = (pid_t)process->pid;

		if (!attachment->follows_children ||
		    (!attachment->is_inherited && process->reason != UNPROBED_NEW))
			continue;
		is_late |= !has_inherited && process->reason != UNPROBED_DESCENDANT;
		if (held && (has_inherited ? attachment_anchor(attachment, pid, held)
					   : attachment_open(attachment, pid, held)))
			has_failed = true;
	}
	__atomic_fetch_add(&follower->state->processes_anchored, process->reason == UNPROBED_NEW,
			   __ATOMIC_SEQ_CST);
	follower->counts.failed += has_failed;
	follower->counts.late += is_late && !has_failed;
	return 0;
}

static void release(int pidfd, struct descriptors *held)
{
	descriptors_close(held);
	free(held);
	close(pidfd);
}

static void let_go(struct follower *follower, int pidfd)
{
	struct descriptors *held = hash_map_get_pointer(&follower->processes, pidfd);

	epoll_ctl(follower->epoll, EPOLL_CTL_DEL, pidfd, NULL);
	hash_map_remove(&follower->processes, pidfd);
	release(pidfd, held);
}

static void *follow(void *context)
{
	struct follower *follower = context;
	struct epoll_event event = { .data.fd = -1 };

	while (event.data.fd != follower->stop) {
		if (epoll_wait(follower->epoll, &event, 1, -1) <= 0)
			continue;
		ring_buffer__consume(follower->reports);
		if (hash_map_get(&follower->processes, event.data.fd))
			let_go(follower, event.data.fd);
	}
	return NULL;
}

/* The thread races each new process to open its anchor, which is little work. Without the privilege
 * for this, a lost race is still counted. */
static void raise_priority(const struct follower *follower)
{
	struct sched_param highest = { sched_get_priority_max(SCHED_FIFO) };

	if (!kernel_swaps_inherited_events())
		return;
	pthread_setschedparam(follower->thread, SCHED_FIFO, &highest);
	/* Each growth of the descriptor table would make it wait for a grace period. */
	close(fcntl(follower->stop, F_DUPFD_CLOEXEC,
		    MIN(RESERVED_DESCRIPTORS, getdtablesize() - 1)));
}

static void follower_free(struct follower *follower)
{
	hash_map_for_each(entry, &follower->processes)
		release((int)entry->key, entry->pointer);
	hash_map_free(&follower->processes);
	ring_buffer__free(follower->reports);
	file_close(&follower->epoll);
	file_close(&follower->stop);
	free(follower);
}

struct follower *follower_start(struct attachment *attachments, size_t count,
				const struct routine_object *object, struct error *err)
{
	struct follower *follower = must_calloc(1, sizeof(*follower));
	int reports = routine_object_map(object, "unprobed_processes");

	*follower = (struct follower){
		.attachments = attachments,
		.attachment_count = count,
		.selected_tasks = routine_object_map(object, "selected_tasks"),
		.state = object->state,
		.reports = ring_buffer__new(reports, take_report, follower, NULL),
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.stop = eventfd(0, EFD_CLOEXEC),
	};
	if (!follower->reports || watch(follower, reports) || watch(follower, follower->stop)) {
		error_set(err, errno, "cannot follow the target's children: %s", strerror(errno));
	} else if (!thread_start(&follower->thread, "follower", 0, follow, follower, err)) {
		raise_priority(follower);
		return follower;
	}
	follower_free(follower);
	return NULL;
}

struct follower_counts follower_stop(struct follower *follower)
{
	struct follower_counts counts = { 0 };

	if (!follower)
		return counts;
	eventfd_write(follower->stop, 1);
	pthread_join(follower->thread, NULL);
	counts = follower->counts;
	follower_free(follower);
	return counts;
}
