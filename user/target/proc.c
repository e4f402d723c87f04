#include "target/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash_map.h"
#include "base/text.h"

void pid_list_free(struct pid_list *list)
{
	vector_free(list);
}

bool pid_list_has(const struct pid_list *list, pid_t pid)
{
	vector_for_each(listed, list) {
		if (*listed == pid)
			return true;
	}
	return false;
}

int proc_open_pidfd(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool pidfd_is_alive(int pidfd)
{
	struct pollfd gone = { .fd = pidfd, .events = POLLIN };

	return poll(&gone, 1, 0) <= 0;
}

/* Cached: every /proc access needs it, and it cannot change. */
bool proc_is_ours(void)
{
	static _Atomic enum {
		UNKNOWN,
		OURS,
		FOREIGN
	} answer;

	if (answer == UNKNOWN) {
		char link[16] = "";
		bool is_ours = readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
			       strtol(link, NULL, 10) == getpid();

		answer = is_ours ? OURS : FOREIGN;
	}
	return answer == OURS;
}

/* A pidfd's fdinfo gives the pid in the namespace of the /proc that it is read through. */
static long id_in_proc(pid_t pid)
{
	AUTO_CLOSE int pidfd = -1;
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *description = NULL;

	if (proc_is_ours())
		return pid;
	pidfd = proc_open_pidfd(pid);
	path = must_format("/proc/self/fdinfo/%d", pidfd);
	description = file_read_text(path);
	return proc_text_number(description, "Pid", 0);
}

static int open_directory(long id)
{
	AUTO_FREE char *path = must_format("/proc/%ld", id);

	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int proc_open(pid_t pid)
{
	return open_directory(id_in_proc(pid));
}

static void list_numbers(int at, const char *name, struct pid_list *ids)
{
	int fd = at == -1 ? -1 : openat(at, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory) {
		file_close(&fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(directory));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			vector_push(ids, id);
	}
	closedir(directory);
}

static bool has_memory(int directory)
{
	char first;

	return directory >= 0 && (readlinkat(directory, "exe", &first, 1) > 0 || errno != ENOENT);
}

int proc_open_live(pid_t pid)
{
	AUTO_CLOSE int process = proc_open(pid);
	AUTO_PIDS struct pid_list threads = { 0 };

	if (has_memory(process))
		return file_release(&process);
	list_numbers(process, "task", &threads);
	vector_for_each(tid, &threads) {
		/* Unlike task/TID, this has map_files. */
		AUTO_CLOSE int thread = open_directory(*tid);

		if (has_memory(thread))
			return file_release(&thread);
	}
	return -1;
}

char *proc_read(pid_t id, const char *name)
{
	AUTO_CLOSE int directory = proc_open(id);

	return file_read_text_in(directory, name);
}

long proc_status_number(pid_t id, const char *key)
{
	AUTO_FREE char *status = proc_read(id, "status");

	return proc_text_number(status, key, 0);
}

char *proc_name(pid_t id)
{
	char *name = proc_read(id, "comm");

	if (!name)
		return must_strdup("");
	if (*name)
		name[strlen(name) - 1] = 0;
	return name;
}

char *proc_command(pid_t pid, size_t max_bytes)
{
	AUTO_CLOSE int directory = proc_open_live(pid);
	AUTO_CLOSE int fd = directory < 0 ? -1 : openat(directory, "cmdline", O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *arguments = must_calloc(max_bytes + 1, 1);
	ssize_t length = fd < 0 ? 0 : read(fd, arguments, max_bytes + 1);
	struct buffer command = { 0 };

	if (length > 0)
		text_append_arguments(&command, arguments, MIN((size_t)length, max_bytes));
	if (arguments[max_bytes])
		buffer_printf(&command, "…");
	return buffer_text(&command);
}

bool proc_is_running(pid_t tid)
{
	AUTO_FREE char *status = proc_read(tid, "status");

	return status && strstr(status, "\nState:\tR");
}

/* Replaces /proc's ids with ours, and drops tasks that have none in our namespace. */
static void translate_ids(struct pid_list *ids, bool are_processes)
{
	AUTO_FREE char *own_status = file_read_text("/proc/self/status");
	size_t levels = proc_text_columns(own_status, "NSpid");
	size_t kept = 0;

	if (levels <= 1)
		return;
	vector_for_each(id, ids) {
		AUTO_CLOSE int directory = open_directory(*id);
		AUTO_FREE char *status = file_read_text_in(directory, "status");
		pid_t ours = (pid_t)proc_text_number(status, "NSpid", levels - 1);

		/* A sibling namespace has ids at the same depth. */
		if (ours > 0 && (!are_processes || id_in_proc(ours) == *id))
			ids->items[kept++] = ours;
	}
	ids->count = kept;
}

void proc_list_processes(struct pid_list *pids)
{
	pids->count = 0;
	list_numbers(AT_FDCWD, "/proc", pids);
	translate_ids(pids, true);
}

bool proc_is_child_of(pid_t pid, pid_t parent_pid)
{
	long parent = proc_status_number(pid, "PPid");

	return parent > 0 && parent == id_in_proc(parent_pid);
}

struct parentages proc_list_parents(void)
{
	AUTO_PIDS struct pid_list pids = { 0 };
	struct hash_map ours = { 0 };
	struct parentages all = { 0 };

	proc_list_processes(&pids);
	vector_for_each(pid, &pids)
		hash_map_set(&ours, id_in_proc(*pid), *pid);
	vector_for_each(pid, &pids) {
		long parent = proc_status_number(*pid, "PPid");

		if (parent > 0 && hash_map_get(&ours, parent))
			vector_push(&all, (struct parentage){ *pid, hash_map_get(&ours, parent) });
	}
	hash_map_free(&ours);
	return all;
}

void proc_list_threads(pid_t pid, struct pid_list *tids)
{
	AUTO_CLOSE int process = proc_open(pid);

	tids->count = 0;
	list_numbers(process, "task", tids);
	translate_ids(tids, false);
}

int proc_read_maps(pid_t pid, void (*visit)(void *context, const struct code_mapping *),
		   void *context)
{
	AUTO_CLOSE int directory = proc_open_live(pid);
	AUTO_FREE char *text = file_read_text_in(directory, "maps");

	if (!text)
		return directory < 0 ? -ESRCH : -errno;
	proc_parse_maps(text, visit, context);
	return 0;
}
