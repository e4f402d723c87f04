#include "analysis/wait_kind.h"

#include "base/text.h"

const char *const wait_kind_names[WAIT_KIND_COUNT] = {
	[WAIT_OTHER] = "other",           [WAIT_LOCK] = "lock",
	[WAIT_SLEEP] = "sleep",           [WAIT_DISK] = "disk",
	[WAIT_PAGE_FAULT] = "page fault", [WAIT_PIPE] = "pipe",
	[WAIT_NETWORK] = "network",       [WAIT_POLL] = "poll",
	[WAIT_CHILD] = "child",           [WAIT_TERMINAL] = "terminal",
	[WAIT_SIGNAL] = "signal",         [WAIT_STOPPED] = "stopped",
	[WAIT_QUEUED] = "queued",         [WAIT_PREEMPTED] = "preempted",
	[WAIT_THROTTLED] = "throttled",
};

/* The earliest row that matches any frame wins: a page fault may wait for the disk, say. */
static const struct {
	const char *prefix;
	enum wait_kind kind;
} by_function[] = {
	{ "do_signal_stop", WAIT_STOPPED },
	{ "ptrace_stop", WAIT_STOPPED },
	{ "__refrigerator", WAIT_STOPPED },
	{ "handle_mm_fault", WAIT_PAGE_FAULT },
	{ "do_user_addr_fault", WAIT_PAGE_FAULT },
	{ "do_page_fault", WAIT_PAGE_FAULT },
	{ "io_schedule", WAIT_DISK },
	{ "balance_dirty_pages", WAIT_DISK },
	{ "do_fsync", WAIT_DISK },
	{ "jbd2_", WAIT_DISK },
	{ "xlog_", WAIT_DISK },
	{ "futex_", WAIT_LOCK },
	{ "__futex_", WAIT_LOCK },
	{ "do_futex", WAIT_LOCK },
	{ "locks_lock_inode_wait", WAIT_LOCK },
	{ "fcntl_setlk", WAIT_LOCK },
	{ "__do_semtimedop", WAIT_LOCK },
	{ "rwsem_down_", WAIT_LOCK },
	{ "__mutex_lock", WAIT_LOCK },
	/* PREEMPT_RT's spinlocks, mutexes and read-write locks. */
	{ "schedule_rtlock", WAIT_LOCK },
	{ "rtlock_slowlock", WAIT_LOCK },
	{ "rt_spin_lock", WAIT_LOCK },
	{ "rt_mutex_schedule", WAIT_LOCK },
	{ "rt_mutex_slowlock", WAIT_LOCK },
	{ "__rt_mutex_slowlock", WAIT_LOCK },
	{ "rwbase_", WAIT_LOCK },
	{ "__rwbase_", WAIT_LOCK },
	{ "do_nanosleep", WAIT_SLEEP },
	{ "hrtimer_nanosleep", WAIT_SLEEP },
	{ "do_cpu_nanosleep", WAIT_SLEEP },
	{ "timerfd_read", WAIT_SLEEP },
	{ "pipe_", WAIT_PIPE },
	{ "anon_pipe_", WAIT_PIPE },
	{ "fifo_", WAIT_PIPE },
	{ "sock_", WAIT_NETWORK },
	{ "sk_wait_", WAIT_NETWORK },
	{ "inet_", WAIT_NETWORK },
	{ "tcp_", WAIT_NETWORK },
	{ "udp_", WAIT_NETWORK },
	{ "unix_", WAIT_NETWORK },
	{ "ep_poll", WAIT_POLL },
	{ "do_epoll_", WAIT_POLL },
	{ "do_sys_poll", WAIT_POLL },
	{ "do_select", WAIT_POLL },
	{ "core_sys_select", WAIT_POLL },
	{ "io_cqring_wait", WAIT_POLL },
	{ "eventfd_", WAIT_POLL },
	{ "inotify_read", WAIT_POLL },
	{ "fanotify_read", WAIT_POLL },
	{ "do_io_getevents", WAIT_POLL },
	{ "kernel_wait", WAIT_CHILD },
	{ "kernel_clone", WAIT_CHILD },
	{ "n_tty_", WAIT_TERMINAL },
	{ "sigsuspend", WAIT_SIGNAL },
	{ "signalfd_", WAIT_SIGNAL },
	{ "do_sigtimedwait", WAIT_SIGNAL },
};

/* Reading and writing are left out: the number does not say from what. */
static const struct {
	int32_t x86_64;
	int32_t aarch64;
	enum wait_kind kind;
} by_syscall[] = {
	{ 202, 98, WAIT_LOCK },     /* futex */
	{ 449, 449, WAIT_LOCK },    /* futex_waitv */
	{ 455, 455, WAIT_LOCK },    /* futex_wait */
	{ 73, 32, WAIT_LOCK },      /* flock */
	{ 35, 101, WAIT_SLEEP },    /* nanosleep */
	{ 230, 115, WAIT_SLEEP },   /* clock_nanosleep */
	{ 74, 82, WAIT_DISK },      /* fsync */
	{ 75, 83, WAIT_DISK },      /* fdatasync */
	{ 42, 203, WAIT_NETWORK },  /* connect */
	{ 43, 202, WAIT_NETWORK },  /* accept */
	{ 288, 242, WAIT_NETWORK }, /* accept4 */
	{ 44, 206, WAIT_NETWORK },  /* sendto */
	{ 45, 207, WAIT_NETWORK },  /* recvfrom */
	{ 46, 211, WAIT_NETWORK },  /* sendmsg */
	{ 47, 212, WAIT_NETWORK },  /* recvmsg */
	{ 7, 73, WAIT_POLL },       /* poll */
	{ 271, 73, WAIT_POLL },     /* ppoll */
	{ 23, 72, WAIT_POLL },      /* select */
	{ 270, 72, WAIT_POLL },     /* pselect6 */
	{ 232, 22, WAIT_POLL },     /* epoll_wait */
	{ 281, 22, WAIT_POLL },     /* epoll_pwait */
	{ 441, 441, WAIT_POLL },    /* epoll_pwait2 */
	{ 208, 4, WAIT_POLL },      /* io_getevents */
	{ 333, 292, WAIT_POLL },    /* io_pgetevents */
	{ 426, 426, WAIT_POLL },    /* io_uring_enter */
	{ 61, 260, WAIT_CHILD },    /* wait4 */
	{ 247, 95, WAIT_CHILD },    /* waitid */
	{ 58, 220, WAIT_CHILD },    /* vfork */
	{ 34, 133, WAIT_SIGNAL },   /* pause */
	{ 130, 133, WAIT_SIGNAL },  /* rt_sigsuspend */
	{ 128, 137, WAIT_SIGNAL },  /* rt_sigtimedwait */
};

/* WAIT_OTHER if the kernel frames do not tell. */
static enum wait_kind wait_kind_of_stack(const struct catalog *catalog, uint32_t stack)
{
	size_t best = ARRAY_LENGTH(by_function);

	for (uint32_t user = stack_user_part(catalog, stack); stack != user;
	     stack = stack_caller(catalog, stack)) {
		const char *name = frame_name(catalog, stack_leaf(catalog, stack));

		for (size_t row = 0; row < best; row++) {
			if (text_starts_with(name, by_function[row].prefix))
				best = row;
		}
	}
	return best < ARRAY_LENGTH(by_function) ? by_function[best].kind : WAIT_OTHER;
}

static enum wait_kind wait_kind_of_syscall(const char *arch, int32_t syscall)
{
	bool is_arm = !strcmp(arch, "aarch64");

	for (size_t row = 0; row < ARRAY_LENGTH(by_syscall); row++) {
		if (syscall == (is_arm ? by_syscall[row].aarch64 : by_syscall[row].x86_64))
			return by_syscall[row].kind;
	}
	return WAIT_OTHER;
}

static enum wait_kind wait_kind_of_state(enum thread_state state, const char *arch, int32_t syscall)
{
	return state == THREAD_STOPPED ? WAIT_STOPPED : wait_kind_of_syscall(arch, syscall);
}

enum wait_kind wait_kind_of(const struct catalog *catalog, uint32_t stack, enum thread_state state,
			    const char *arch, int32_t syscall)
{
	enum wait_kind kind = wait_kind_of_stack(catalog, stack);

	return kind != WAIT_OTHER ? kind : wait_kind_of_state(state, arch, syscall);
}

void wait_classifier_add(struct wait_classifier *classifier, const struct event *event)
{
	if (event->type == EVENT_START)
		strncpy(classifier->arch, event->recording->arch, sizeof(classifier->arch) - 1);
	if (event->type == EVENT_FORGET_STACKS)
		wait_classifier_free(classifier);
}

enum wait_kind wait_classifier_kind_of_stack(struct wait_classifier *classifier, uint32_t stack)
{
	uint8_t *known;

	vector_extend_to(&classifier->kinds, (size_t)stack + 1);
	known = &classifier->kinds.items[stack];
	if (!*known)
		*known = wait_kind_of_stack(classifier->catalog, stack) + 1;
	return *known - 1;
}

enum wait_kind wait_classifier_kind(struct wait_classifier *classifier, const struct event *event)
{
	enum wait_kind kind;

	if (event->type != EVENT_ASLEEP &&
	    (event->type != EVENT_SWITCH_OUT || event->state == THREAD_RUNNABLE))
		return WAIT_OTHER;
	kind = wait_classifier_kind_of_stack(classifier, event->stack);
	if (kind != WAIT_OTHER)
		return kind;
	return wait_kind_of_state(event->state, classifier->arch, event->syscall);
}

void wait_classifier_free(struct wait_classifier *classifier)
{
	vector_free(&classifier->kinds);
}
