/* The names of system calls' flags and commands. library/syscall.stp puts them together. */
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "script/builtins/row.h"
#include "script/points/syscalls.h"

/* syscall.stp has the same numbers. A set's rows are its values, and then its bits. */
enum {
	VALUE_ROWS = 48,
	SET_ROWS = VALUE_ROWS + 32,
	SYSCALL_ROWS = 512,
	ARGUMENTS = 6,
	ALL_BITS = 32,
};

struct constant {
	uint32_t value;
	const char *name;
};

struct constant_set {
	/* Each is a call's name, a colon, and the argument's number from 1. */
	const char *arguments;
	/* This many low bits are a value, and the others are flags. */
	uint32_t value_bits;
	const struct constant *constants;
};

/* clang-format off */
#define N(name) { name, #name }
#define SET(arguments, value_bits, ...) \
	{ arguments, value_bits, (const struct constant[]){ __VA_ARGS__, { 0, NULL } } }

static const struct constant_set sets[] = {
	SET("open:2 openat:3 open_by_handle_at:3 mq_open:2 fanotify_init:2", 2,
	    N(O_RDONLY), N(O_WRONLY), N(O_RDWR), N(O_CREAT), N(O_EXCL), N(O_NOCTTY), N(O_TRUNC),
	    N(O_APPEND), N(O_NONBLOCK), N(O_DSYNC), N(O_DIRECT), N(O_DIRECTORY), N(O_NOFOLLOW),
	    N(O_NOATIME), N(O_CLOEXEC), N(O_PATH), { O_SYNC & ~O_DSYNC, "O_SYNC" },
	    { O_TMPFILE & ~O_DIRECTORY, "O_TMPFILE" }),
	SET("dup3:3 pipe2:2 userfaultfd:1 memfd_secret:1", 0, N(O_NONBLOCK), N(O_DIRECT), N(O_CLOEXEC)),
	SET("access:2 faccessat:3 faccessat2:3", 0, N(F_OK), N(X_OK), N(W_OK), N(R_OK)),
	SET("newfstatat:4 statx:3 fchownat:5 linkat:5 utimensat:4 execveat:5 name_to_handle_at:5 "
	    "fchmodat2:4 unlinkat:3", 0,
	    N(AT_SYMLINK_NOFOLLOW), N(AT_REMOVEDIR), N(AT_SYMLINK_FOLLOW), N(AT_NO_AUTOMOUNT),
	    N(AT_EMPTY_PATH)),
	SET("faccessat2:4", 0, N(AT_SYMLINK_NOFOLLOW), N(AT_EACCESS), N(AT_EMPTY_PATH)),
	SET("lseek:3", ALL_BITS, N(SEEK_SET), N(SEEK_CUR), N(SEEK_END), N(SEEK_DATA), N(SEEK_HOLE)),
	SET("fcntl:2", ALL_BITS, N(F_DUPFD), N(F_GETFD), N(F_SETFD), N(F_GETFL), N(F_SETFL),
	    N(F_GETLK), N(F_SETLK), N(F_SETLKW), N(F_SETOWN), N(F_GETOWN), N(F_OFD_GETLK),
	    N(F_OFD_SETLK), N(F_OFD_SETLKW)),
	SET("flock:2", 0, N(LOCK_SH), N(LOCK_EX), N(LOCK_NB), N(LOCK_UN)),
	SET("fadvise64:4", ALL_BITS, N(POSIX_FADV_NORMAL), N(POSIX_FADV_RANDOM),
	    N(POSIX_FADV_SEQUENTIAL), N(POSIX_FADV_WILLNEED), N(POSIX_FADV_DONTNEED),
	    N(POSIX_FADV_NOREUSE)),
	SET("fallocate:2", 0, N(FALLOC_FL_KEEP_SIZE), N(FALLOC_FL_PUNCH_HOLE),
	    N(FALLOC_FL_COLLAPSE_RANGE), N(FALLOC_FL_ZERO_RANGE), N(FALLOC_FL_INSERT_RANGE)),
	SET("renameat2:5", 0, N(RENAME_NOREPLACE), N(RENAME_EXCHANGE), N(RENAME_WHITEOUT)),
	SET("splice:6 vmsplice:4 tee:4", 0, N(SPLICE_F_MOVE), N(SPLICE_F_NONBLOCK), N(SPLICE_F_MORE),
	    N(SPLICE_F_GIFT)),
	SET("setxattr:5 lsetxattr:5 fsetxattr:5", 0, N(XATTR_CREATE), N(XATTR_REPLACE)),
	SET("mount:4", 0, N(MS_RDONLY), N(MS_NOSUID), N(MS_NODEV), N(MS_NOEXEC), N(MS_SYNCHRONOUS),
	    N(MS_REMOUNT), N(MS_NOATIME), N(MS_BIND), N(MS_MOVE), N(MS_REC), N(MS_SILENT),
	    N(MS_PRIVATE), N(MS_SLAVE), N(MS_SHARED), N(MS_RELATIME)),
	SET("umount2:2", 0, N(MNT_FORCE), N(MNT_DETACH), N(MNT_EXPIRE), N(UMOUNT_NOFOLLOW)),
	SET("epoll_ctl:2", ALL_BITS, N(EPOLL_CTL_ADD), N(EPOLL_CTL_DEL), N(EPOLL_CTL_MOD)),
	SET("epoll_create1:1", 0, N(EPOLL_CLOEXEC)),
	SET("eventfd2:2", 0, N(EFD_SEMAPHORE), N(EFD_NONBLOCK), N(EFD_CLOEXEC)),
	SET("inotify_add_watch:3", 0, N(IN_ACCESS), N(IN_MODIFY), N(IN_ATTRIB), N(IN_CLOSE_WRITE),
	    N(IN_CLOSE_NOWRITE), N(IN_OPEN), N(IN_MOVED_FROM), N(IN_MOVED_TO), N(IN_CREATE),
	    N(IN_DELETE), N(IN_DELETE_SELF), N(IN_MOVE_SELF), N(IN_ONLYDIR), N(IN_ONESHOT)),
	SET("mmap:3 mprotect:3 pkey_mprotect:3 remap_file_pages:3", 0,
	    N(PROT_NONE), N(PROT_READ), N(PROT_WRITE), N(PROT_EXEC)),
	SET("mmap:4 remap_file_pages:5", 2, N(MAP_SHARED), N(MAP_PRIVATE), N(MAP_SHARED_VALIDATE),
	    N(MAP_FIXED), N(MAP_ANONYMOUS), N(MAP_GROWSDOWN), N(MAP_DENYWRITE), N(MAP_LOCKED),
	    N(MAP_NORESERVE), N(MAP_POPULATE), N(MAP_STACK), N(MAP_HUGETLB), N(MAP_FIXED_NOREPLACE)),
	SET("mremap:4", 0, N(MREMAP_MAYMOVE), N(MREMAP_FIXED), N(MREMAP_DONTUNMAP)),
	SET("msync:3", 0, N(MS_ASYNC), N(MS_INVALIDATE), N(MS_SYNC)),
	SET("mlockall:1", 0, N(MCL_CURRENT), N(MCL_FUTURE), N(MCL_ONFAULT)),
	SET("madvise:3 process_madvise:4", ALL_BITS, N(MADV_NORMAL), N(MADV_RANDOM),
	    N(MADV_SEQUENTIAL), N(MADV_WILLNEED), N(MADV_DONTNEED), N(MADV_FREE), N(MADV_REMOVE),
	    N(MADV_DONTFORK), N(MADV_DOFORK), N(MADV_MERGEABLE), N(MADV_HUGEPAGE), N(MADV_NOHUGEPAGE),
	    N(MADV_DONTDUMP), N(MADV_DODUMP), N(MADV_WIPEONFORK), N(MADV_COLD), N(MADV_PAGEOUT)),
	SET("memfd_create:2", 0, N(MFD_CLOEXEC), N(MFD_ALLOW_SEALING), N(MFD_HUGETLB)),
	SET("getrandom:3", 0, N(GRND_NONBLOCK), N(GRND_RANDOM), N(GRND_INSECURE)),
	SET("socket:1 socketpair:1", ALL_BITS, N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_INET6),
	    N(AF_NETLINK), N(AF_PACKET), N(AF_ALG), N(AF_VSOCK), N(AF_XDP)),
	SET("socket:2 socketpair:2", 4, N(SOCK_STREAM), N(SOCK_DGRAM), N(SOCK_RAW), N(SOCK_SEQPACKET),
	    N(SOCK_NONBLOCK), N(SOCK_CLOEXEC)),
	SET("accept4:4", 0, N(SOCK_NONBLOCK), N(SOCK_CLOEXEC)),
	SET("sendto:4 sendmsg:3 sendmmsg:4 recvfrom:4 recvmsg:3 recvmmsg:4", 0, N(MSG_OOB), N(MSG_PEEK),
	    N(MSG_DONTROUTE), N(MSG_TRUNC), N(MSG_DONTWAIT), N(MSG_EOR), N(MSG_WAITALL),
	    N(MSG_CONFIRM), N(MSG_ERRQUEUE), N(MSG_NOSIGNAL), N(MSG_MORE), N(MSG_WAITFORONE),
	    N(MSG_ZEROCOPY), N(MSG_FASTOPEN), N(MSG_CMSG_CLOEXEC)),
	SET("shutdown:2", ALL_BITS, N(SHUT_RD), N(SHUT_WR), N(SHUT_RDWR)),
	SET("getsockopt:2 setsockopt:2", ALL_BITS, N(SOL_IP), N(SOL_SOCKET), { IPPROTO_TCP, "SOL_TCP" },
	    { IPPROTO_UDP, "SOL_UDP" }, N(SOL_IPV6)),
	SET("clock_gettime:1 clock_settime:1 clock_getres:1 clock_adjtime:1 clock_nanosleep:1 "
	    "timer_create:1 timerfd_create:1", ALL_BITS, N(CLOCK_REALTIME), N(CLOCK_MONOTONIC),
	    N(CLOCK_PROCESS_CPUTIME_ID), N(CLOCK_THREAD_CPUTIME_ID), N(CLOCK_MONOTONIC_RAW),
	    N(CLOCK_REALTIME_COARSE), N(CLOCK_MONOTONIC_COARSE), N(CLOCK_BOOTTIME), N(CLOCK_TAI)),
	SET("clock_nanosleep:2 timer_settime:2", 0, N(TIMER_ABSTIME)),
	SET("getitimer:1 setitimer:1", ALL_BITS, N(ITIMER_REAL), N(ITIMER_VIRTUAL), N(ITIMER_PROF)),
	SET("clone:1 unshare:1 setns:2", 8, N(SIGCHLD), N(CLONE_VM), N(CLONE_FS), N(CLONE_FILES),
	    N(CLONE_SIGHAND), N(CLONE_PIDFD), N(CLONE_VFORK), N(CLONE_PARENT), N(CLONE_THREAD),
	    N(CLONE_NEWNS), N(CLONE_SYSVSEM), N(CLONE_SETTLS), N(CLONE_PARENT_SETTID),
	    N(CLONE_CHILD_CLEARTID), N(CLONE_CHILD_SETTID), N(CLONE_NEWCGROUP), N(CLONE_NEWUTS),
	    N(CLONE_NEWIPC), N(CLONE_NEWUSER), N(CLONE_NEWPID), N(CLONE_NEWNET)),
	SET("wait4:3 waitid:4", 0, N(WNOHANG), N(WSTOPPED), N(WEXITED), N(WCONTINUED), N(WNOWAIT),
	    N(__WALL)),
	SET("waitid:1", ALL_BITS, N(P_ALL), N(P_PID), N(P_PGID), { 3, "P_PIDFD" }),
	SET("getrlimit:1 setrlimit:1 prlimit64:2", ALL_BITS, N(RLIMIT_CPU), N(RLIMIT_FSIZE),
	    N(RLIMIT_DATA), N(RLIMIT_STACK), N(RLIMIT_CORE), N(RLIMIT_RSS), N(RLIMIT_NPROC),
	    N(RLIMIT_NOFILE), N(RLIMIT_MEMLOCK), N(RLIMIT_AS), N(RLIMIT_NICE), N(RLIMIT_RTPRIO)),
	SET("getpriority:1 setpriority:1", ALL_BITS, N(PRIO_PROCESS), N(PRIO_PGRP), N(PRIO_USER)),
	SET("sched_setscheduler:2 sched_get_priority_max:1 sched_get_priority_min:1", 8,
	    N(SCHED_OTHER), N(SCHED_FIFO), N(SCHED_RR), N(SCHED_BATCH), N(SCHED_IDLE),
	    N(SCHED_RESET_ON_FORK)),
	SET("rt_sigprocmask:1", ALL_BITS, N(SIG_BLOCK), N(SIG_UNBLOCK), N(SIG_SETMASK)),
	SET("futex:2", 7, N(FUTEX_WAIT), N(FUTEX_WAKE), N(FUTEX_REQUEUE), N(FUTEX_CMP_REQUEUE),
	    N(FUTEX_WAKE_OP), N(FUTEX_LOCK_PI), N(FUTEX_UNLOCK_PI), N(FUTEX_WAIT_BITSET),
	    N(FUTEX_WAKE_BITSET), N(FUTEX_PRIVATE_FLAG), N(FUTEX_CLOCK_REALTIME)),
};
/* clang-format on */

static bool interpret_constant_name(struct builtin_call *call)
{
	const struct constant_set *set = &sets[call->arguments[0].number / SET_ROWS];
	uint32_t row = call->arguments[0].number % SET_ROWS;
	uint32_t value = row < VALUE_ROWS ? row : 1U << (row - VALUE_ROWS);

	for (const struct constant *constant = set->constants; constant->name; constant++) {
		if (constant->value == value)
			return give_text(call, constant->name);
	}
	return true;
}

/* Two characters for each argument: 'A' plus its set or else '@', and '0' plus its value bits. */
static bool interpret_argument_sets(struct builtin_call *call)
{
	const char *name = syscall_name_of(call->arguments[0].number);
	char row[2 * ARGUMENTS + 1] = "@0@0@0@0@0@0";
	size_t length = name ? strlen(name) : 0;

	for (size_t set = 0; name && set < ARRAY_LENGTH(sets); set++) {
		const char *list = sets[set].arguments;

		for (const char *at = list; (at = strstr(at, name)); at += length) {
			char *pair;

			if ((at > list && at[-1] != ' ') || at[length] != ':')
				continue;
			pair = row + 2 * (size_t)(at[length + 1] - '1');
			pair[0] = (char)('A' + set);
			pair[1] = (char)('0' + sets[set].value_bits);
		}
	}
	return give_text(call, row);
}

const struct builtin constant_builtins[] = {
	{ STRING("__constant_name", "l"), interpret_constant_name,
	  TABLE(ARRAY_LENGTH(sets) * SET_ROWS) },
	{ STRING("__argument_sets", "l"), interpret_argument_sets, TABLE(SYSCALL_ROWS) },
	{ .primitive.name = NULL },
};
