#include "code/jit_file.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/rooted_open.h"

#define MAP_DIRECTORY "/tmp"
/* File times are coarse, and so is a process's start. */
#define TIME_SLACK_NS NS_PER_SECOND

enum {
	PIECE_BYTES = 16 << 10,
	TAIL_BYTES = 256,
};

static uint64_t start_unix_ns(pid_t pid, uint64_t fallback)
{
	AUTO_FREE char *stat = proc_read(pid, "stat");
	long ticks = proc_text_start_ticks(stat);
	struct timespec since_boot;

	if (ticks < 0 || clock_gettime(CLOCK_BOOTTIME, &since_boot))
		return fallback;
	return clock_unix_now() - clock_from_timespec(since_boot) +
	       ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

static int open_foreign_directory(const struct file_origin *origin)
{
	AUTO_CLOSE int root = file_origin_open_root(origin);
	AUTO_CLOSE int directory = root >= 0 ? open_path_in_root(root, MAP_DIRECTORY) : -1;
	struct stat theirs;
	struct stat ours;

	/* A root without one has no map, whatever ours holds. */
	if (directory < 0)
		return file_release(&root);
	if (!fstat(directory, &theirs) && !stat(MAP_DIRECTORY, &ours) &&
	    file_status_is_same(&theirs, &ours))
		return -1;
	return file_release(&directory);
}

void jit_file_init(struct jit_file *file, const struct file_origin *origin, uint64_t known_unix_ns)
{
	long pid = origin->pids[0];

	*file = (struct jit_file){ .fd = -1, .directory = open_foreign_directory(origin) };
	file->start_unix_ns = MIN(known_unix_ns, start_unix_ns(origin->pids[0], known_unix_ns));
	for (size_t index = 0; index < origin->count; index++) {
		AUTO_FREE char *status = proc_read(origin->pids[index], "status");
		size_t namespaces = proc_text_columns(status, "NStgid");

		if (!proc_text_columns(status, "Uid"))
			continue;
		file->owners[0] = proc_text_number(status, "Uid", 0);
		file->owners[1] = proc_text_number(status, "Uid", 1);
		/* The last of the ids is the one in the process's own namespace. */
		if (!index && namespaces)
			pid = proc_text_number(status, "NStgid", namespaces - 1);
		break;
	}
	file->path = must_format(MAP_DIRECTORY "/perf-%ld.map", pid);
}

static const char *reason_to_refuse(const struct jit_file *file, const struct stat *status)
{
	if (!S_ISREG(status->st_mode))
		return "it is not a regular file";
	if (status->st_uid && status->st_uid != file->owners[0] &&
	    status->st_uid != file->owners[1])
		return "it belongs to neither the process's user nor root";
	if (clock_from_timespec(status->st_mtim) + TIME_SLACK_NS < file->start_unix_ns)
		return "it is older than the process";
	return NULL;
}

/* A file that has been deleted is followed until another takes its place. */
static void follow_path(struct jit_file *file)
{
	const char *name = file->directory < 0 ? file->path : text_base_name(file->path);
	AUTO_CLOSE int handle = openat(file->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (handle < 0 || fstat(handle, &status) ||
	    (file->fd >= 0 && file_status_is_same(&status, &file->status)))
		return;
	file->refusal = reason_to_refuse(file, &status);
	if (file->refusal)
		return;
	file_close(&file->fd);
	file->fd = open_if_regular(handle);
	if (file->fd < 0)
		file->refusal = errno == EACCES ? "there is no permission to read it"
						: "it cannot be opened";
	file->bytes_read = 0;
}

bool jit_file_look(struct jit_file *file)
{
	struct stat before = file->status;

	follow_path(file);
	return file->fd >= 0 && !fstat(file->fd, &file->status) &&
	       ((uint64_t)file->status.st_size != file->bytes_read ||
		clock_from_timespec(file->status.st_mtim) != clock_from_timespec(before.st_mtim));
}

static uint64_t hash_of_tail(const struct jit_file *file)
{
	size_t length = MIN(file->bytes_read, TAIL_BYTES);
	char tail[TAIL_BYTES];

	if (file_read_at(file->fd, tail, length, file->bytes_read - length))
		return 0;
	return hash_bytes(tail, length, 0);
}

bool jit_file_read(struct jit_file *file, struct jit_map *map, uint64_t deadline)
{
	uint64_t size = file->status.st_size;
	char piece[PIECE_BYTES];
	bool is_in_time = true;

	if (!file->bytes_read || hash_of_tail(file) != file->tail_hash) {
		file->bytes_read = 0;
		map->partial_line.count = 0;
	}
	while (file->bytes_read < size && is_in_time) {
		size_t length = MIN(sizeof(piece), size - file->bytes_read);

		if (file_read_at(file->fd, piece, length, file->bytes_read))
			break;
		jit_map_add_text(map, piece, length);
		file->bytes_read += length;
		is_in_time = file->bytes_read == size || clock_now() < deadline;
	}
	file->tail_hash = hash_of_tail(file);
	return is_in_time;
}

void jit_file_close(struct jit_file *file)
{
	file_close(&file->fd);
	file_close(&file->directory);
	free(file->path);
}
