#include "target/wait_resource.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum {
	/* glibc's futex word while the mutex has waiters. */
	MUTEX_CONTENDED = 2,
	ARGUMENTS_NEEDED = 3,
};

/* How glibc's pthread_mutex_t starts on 64-bit machines. */
struct mutex_head {
	uint32_t lock;
	uint32_t count;
	uint32_t owner;
	uint32_t users;
};

struct system_call {
	long number;
	uint64_t arguments[ARGUMENTS_NEEDED];
};

/* "NUMBER 0xARGUMENT...", or "running", or -1 outside a call. */
static bool read_system_call(int task, struct system_call *call)
{
	AUTO_FREE char *text = file_read_text_in(task, "syscall");
	char *next = text;

	if (!text)
		return false;
	call->number = strtol(text, &next, 10);
	if (next == text)
		return false;
	for (size_t index = 0; index < ARGUMENTS_NEEDED; index++)
		call->arguments[index] = strtoull(next, &next, 16);
	return true;
}

static bool find_mutex_owner(int task, const struct system_call *call, uint32_t *owner)
{
	int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
	bool is_plain = (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
			call->arguments[2] == MUTEX_CONTENDED;
	AUTO_CLOSE int memory = -1;
	struct mutex_head mutex;

	if (!is_plain && operation != FUTEX_LOCK_PI)
		return false;
	memory = openat(task, "mem", O_RDONLY | O_CLOEXEC);
	if (memory < 0 || file_read_at(memory, &mutex, sizeof(mutex), call->arguments[0]))
		return false;
	*owner = mutex.owner;
	return mutex.owner && mutex.users;
}

/* The file may be on the very server that hangs, so only cached attributes are requested. */
static bool identify(int directory, const char *link, struct statx *file)
{
	return !statx(directory, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, file);
}

static bool is_same_file(const struct statx *left, const struct statx *right)
{
	return left->stx_ino == right->stx_ino && left->stx_dev_major == right->stx_dev_major &&
	       left->stx_dev_minor == right->stx_dev_minor;
}

static bool is_pipe(int task, uint64_t fd)
{
	AUTO_FREE char *link = must_format("fd/%d", (int)fd);
	struct statx file;

	return identify(task, link, &file) && S_ISFIFO(file.stx_mode);
}

bool wait_resource_of_thread(pid_t tid, struct wait_resource *resource)
{
	AUTO_CLOSE int task = proc_open(tid);
	struct system_call call;

	if (task < 0 || !read_system_call(task, &call))
		return false;
	*resource = (struct wait_resource){ .id = call.arguments[0] };
	switch (call.number) {
	case SYS_futex:
		resource->kind = RESOURCE_MUTEX;
		return find_mutex_owner(task, &call, &resource->owner_tid);
	case SYS_flock:
		resource->kind = RESOURCE_FILE_LOCK;
		resource->is_flock = true;
		return true;
	case SYS_fcntl:
		resource->kind = RESOURCE_FILE_LOCK;
		return call.arguments[1] == F_SETLKW || call.arguments[1] == F_OFD_SETLKW;
	case SYS_read:
	case SYS_readv:
		resource->kind = RESOURCE_EMPTY_PIPE;
		return is_pipe(task, resource->id);
	case SYS_write:
	case SYS_writev:
		resource->kind = RESOURCE_FULL_PIPE;
		return is_pipe(task, resource->id);
	default:
		return false;
	}
}

static char *link_of(pid_t tid, const struct wait_resource *resource)
{
	return must_format("/proc/%d/fd/%d", tid, (int)resource->id);
}

char *wait_resource_path(pid_t tid, const struct wait_resource *resource)
{
	AUTO_FREE char *link = link_of(tid, resource);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));

	return must_format("%.*s", (int)MAX(length, 0), path);
}

/* The mode of a descriptor's link says how it was opened, and its fdinfo lists its locks. */
static bool descriptor_holds(int descriptors, const char *fd, const struct wait_resource *resource)
{
	AUTO_FREE char *path = must_format("../fdinfo/%s", fd);
	AUTO_FREE char *description = NULL;
	struct stat link;

	if (resource->kind != RESOURCE_FILE_LOCK)
		return !fstatat(descriptors, fd, &link, AT_SYMLINK_NOFOLLOW) &&
		       link.st_mode & (resource->kind == RESOURCE_EMPTY_PIPE ? S_IWUSR : S_IRUSR);
	description = file_read_text_in(descriptors, path);
	if (!description)
		return false;
	if (resource->is_flock)
		return strstr(description, ": FLOCK ");
	return strstr(description, ": POSIX ") || strstr(description, ": OFDLCK ");
}

static void search_process(pid_t pid, struct holder_search *searches, const struct statx *wanted,
			   size_t count)
{
	AUTO_FREE char *name = must_format("/proc/%d/fd", pid);
	DIR *descriptors = opendir(name);

	if (!descriptors)
		return;
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		struct statx file;

		if (!identify(dirfd(descriptors), entry->d_name, &file))
			continue;
		for (size_t index = 0; index < count; index++) {
			struct pid_list *holders = &searches[index].holders;
			bool is_listed = holders->count && *vector_last(holders) == pid;

			if (!is_listed && wanted[index].stx_mask &&
			    is_same_file(&file, &wanted[index]) &&
			    descriptor_holds(dirfd(descriptors), entry->d_name,
					     searches[index].resource))
				vector_push(holders, pid);
		}
	}
	closedir(descriptors);
}

/* A path would not do: it depends on the mounts and links through which a file was opened. */
void wait_resource_find_holders(struct holder_search *searches, size_t count)
{
	AUTO_FREE struct statx *wanted = must_calloc(count + 1, sizeof(*wanted));
	AUTO_PIDS struct pid_list processes = { 0 };
	bool has_files = false;

	for (size_t index = 0; index < count; index++) {
		const struct holder_search *search = &searches[index];
		AUTO_FREE char *link = link_of(search->tid, search->resource);

		if (search->resource->kind != RESOURCE_MUTEX)
			has_files |= identify(AT_FDCWD, link, &wanted[index]);
	}
	if (has_files)
		proc_list_processes(&processes);
	vector_for_each(pid, &processes)
		search_process(*pid, searches, wanted, count);
}
