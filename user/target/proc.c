#include "target/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
	COMMAND_MAX_BYTES = 2048,
};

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

/* The caller frees the text. NULL, with errno set, on failure. */
static char *read_in(int directory, const char *name)
{
	AUTO_CLOSE int fd = directory < 0 ? -1 : openat(directory, name, O_RDONLY | O_CLOEXEC);
	struct buffer contents = { 0 };
	int result = fd < 0 ? -errno : file_read_all(fd, &contents);

	if (!result)
		return buffer_text(&contents);
	buffer_free(&contents);
	errno = -result;
	return NULL;
}

/* The number in the given column after "KEY:" at the start of a line other than the first, or -1.
 * The first line is a name, in which the kernel escapes newlines. */
static long find_number(const char *text, const char *key, size_t column)
{
	AUTO_FREE char *label = must_format("\n%s:", key);
	char *next = text ? strstr(text, label) : NULL;
	long number = -1;

	if (next)
		next += strlen(label);
	for (size_t index = 0; next && index <= column; index++) {
		if (*next != '\t')
			return -1;
		number = strtol(next, &next, 10);
	}
	return number;
}

/* How many namespaces ours lies below that of /proc. */
static size_t namespace_depth(void)
{
	AUTO_FREE char *status = file_read_text("/proc/self/status");
	size_t depth = 0;

	while (find_number(status, "NSpid", depth + 1) >= 0)
		depth++;
	return depth;
}

bool proc_is_ours(void)
{
	char link[16] = "";

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       strtol(link, NULL, 10) == getpid();
}

/* A pidfd's description gives the id that the /proc it is read through uses. */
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
	return find_number(description, "Pid", 0);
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

static char *read_of(pid_t id, const char *name)
{
	AUTO_CLOSE int directory = proc_open(id);

	return read_in(directory, name);
}

long proc_status_number(pid_t id, const char *key)
{
	AUTO_FREE char *status = read_of(id, "status");

	return find_number(status, key, 0);
}

char *proc_name(pid_t id)
{
	char *name = read_of(id, "comm");

	if (!name)
		return must_strdup("");
	if (*name)
		name[strlen(name) - 1] = 0;
	return name;
}

char *proc_command(pid_t pid)
{
	AUTO_CLOSE int directory = proc_open_live(pid);
	AUTO_CLOSE int fd = directory < 0 ? -1 : openat(directory, "cmdline", O_RDONLY | O_CLOEXEC);
	char arguments[COMMAND_MAX_BYTES + 1];
	ssize_t length = fd < 0 ? 0 : read(fd, arguments, sizeof(arguments));
	struct buffer command = { 0 };

	if (length > 0)
		text_append_arguments(&command, arguments,
				      LESSER((size_t)length, COMMAND_MAX_BYTES));
	if (length > COMMAND_MAX_BYTES && arguments[COMMAND_MAX_BYTES])
		buffer_printf(&command, "…");
	return buffer_text(&command);
}

bool proc_is_running(pid_t tid)
{
	AUTO_FREE char *status = read_of(tid, "status");

	return status && strstr(status, "\nState:\tR");
}

/* Replaces /proc's ids with ours, and drops tasks that have none in our namespace. */
static void translate_ids(struct pid_list *ids, bool are_processes)
{
	size_t depth = namespace_depth();
	size_t kept = 0;

	if (!depth)
		return;
	vector_for_each(id, ids) {
		AUTO_CLOSE int directory = open_directory(*id);
		AUTO_FREE char *status = read_in(directory, "status");
		pid_t ours = (pid_t)find_number(status, "NSpid", depth);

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

void proc_list_threads(pid_t pid, struct pid_list *tids)
{
	AUTO_CLOSE int process = proc_open(pid);

	tids->count = 0;
	list_numbers(process, "task", tids);
	translate_ids(tids, false);
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static bool parse_maps_line(char *line, struct code_mapping *mapping)
{
	enum {
		PERMISSIONS_BYTES = 5,
		EXECUTE_INDEX = 3
	};

	mapping->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	mapping->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, PERMISSIONS_BYTES) < PERMISSIONS_BYTES || line[EXECUTE_INDEX] != 'x')
		return false;
	mapping->file_offset = strtoull(line + PERMISSIONS_BYTES, &line, 16);
	line = *line ? strchr(line + 1, ' ') : NULL;
	if (!line)
		return false;
	mapping->inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	return true;
}

void proc_parse_maps(char *text, void (*visit)(void *context, const struct code_mapping *),
		     void *context)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		struct code_mapping mapping;

		if (parse_maps_line(line, &mapping))
			visit(context, &mapping);
	}
}

int proc_read_maps(pid_t pid, void (*visit)(void *context, const struct code_mapping *),
		   void *context)
{
	AUTO_CLOSE int directory = proc_open_live(pid);
	AUTO_FREE char *text = read_in(directory, "maps");

	if (!text)
		return directory < 0 ? -ESRCH : -errno;
	proc_parse_maps(text, visit, context);
	return 0;
}
