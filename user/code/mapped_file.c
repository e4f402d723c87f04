#include "code/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "binary/rooted_open.h"

/* What the kernel calls the file's inode when it reports a mapping of it. The page is never
 * touched. */
static uint64_t inode_when_mapped(int fd)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	AUTO_FREE char *maps = page == MAP_FAILED ? NULL : file_read_text("/proc/self/maps");

	if (page != MAP_FAILED)
		munmap(page, 1);
	return proc_text_inode_at(maps, (uintptr_t)page);
}

/* The device is not compared: on overlayfs and btrfs the kernel's differs from stat's. On overlayfs
 * even the inode does, for a file that was copied up. */
static bool has_inode(int fd, uint64_t inode)
{
	struct statfs file_system;
	struct stat status;

	/* overlayfs may put a layer's number in the high bits. */
	if (!fstat(fd, &status) && (uint32_t)status.st_ino == (uint32_t)inode)
		return true;
	return !fstatfs(fd, &file_system) && file_system.f_type == OVERLAYFS_SUPER_MAGIC &&
	       inode_when_mapped(fd) == inode;
}

/* Closes fd unless it matches. */
static int keep_if_inode(int fd, const struct code_mapping *mapping)
{
	if (fd >= 0 && !has_inode(fd, mapping->inode)) {
		file_close(&fd);
		errno = ESTALE;
	}
	return fd;
}

struct link_search {
	int process;
	const struct code_mapping *wanted;
	int fd;
};

static void try_link(void *context, const struct code_mapping *mapping)
{
	struct link_search *search = context;
	AUTO_FREE char *link = NULL;

	if (search->fd >= 0 || mapping->start >= search->wanted->end ||
	    mapping->end <= search->wanted->start)
		return;
	link = must_format("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	search->fd = keep_if_inode(open_regular_proc_link(search->process, link), search->wanted);
}

/* Reaches even a file that is deleted, in memory or in another mount namespace. */
static int open_through_process(pid_t pid, int process, const struct code_mapping *mapping)
{
	struct link_search search = { process, mapping, -1 };

	try_link(&search, mapping);
	/* A link is named by its exact range, which a loader may have split since. */
	if (search.fd < 0 && errno == ENOENT)
		proc_read_maps(pid, try_link, &search);
	return search.fd >= 0 ? search.fd
			      : keep_if_inode(open_regular_proc_link(process, "exe"), mapping);
}

static int open_root(int process)
{
	return process < 0 ? -1 : openat(process, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool mapped_file_is_newer(int fd, uint64_t age_ns)
{
	uint64_t now = clock_unix_now();
	struct stat status;
	uint64_t written;

	if (fstat(fd, &status))
		return true;
	written = clock_from_timespec(status.st_mtim);
	return written > now - age_ns && written <= now;
}

static int open_by_path(int root, const struct code_mapping *mapping, uint64_t age_ns)
{
	int fd = keep_if_inode(open_regular_in_root(root, mapping->path), mapping);

	/* A deleted file's inode number is soon given to the next one written, often at its path.
	 */
	if (fd >= 0 && mapped_file_is_newer(fd, age_ns)) {
		file_close(&fd);
		errno = ESTALE;
	}
	return fd;
}

int mapped_file_open(const struct file_origin *origin, const struct code_mapping *mapping,
		     uint64_t age_ns)
{
	for (size_t index = 0; index < origin->count; index++) {
		AUTO_CLOSE int process = proc_open_live(origin->pids[index]);
		AUTO_CLOSE int root = -1;
		int fd = process >= 0 && !index
				 ? open_through_process(origin->pids[0], process, mapping)
				 : -1;

		if (fd < 0 && (root = open_root(process)) >= 0)
			fd = open_by_path(root, mapping, age_ns);
		if (fd >= 0)
			return fd;
	}
	return open_by_path(-1, mapping, age_ns);
}

int file_origin_open_root(const struct file_origin *origin)
{
	int root = -1;

	for (size_t index = 0; index < origin->count && root < 0; index++) {
		AUTO_CLOSE int process = proc_open_live(origin->pids[index]);

		root = open_root(process);
	}
	return root;
}

char *mapped_file_find_program(pid_t pid, struct code_mapping *text)
{
	enum {
		/* In stat, counted from the state, which follows the name. */
		FIELDS_BEFORE_START_CODE = 23
	};
	AUTO_CLOSE int process = proc_open_live(pid);
	AUTO_FREE char *status = file_read_text_in(process, "stat");
	char *field = status ? strrchr(status, ')') : NULL;
	char path[PATH_MAX] = "";
	struct stat program;
	char *copy;

	for (int skipped = 0; field && skipped <= FIELDS_BEFORE_START_CODE; skipped++)
		field = strchr(field + 1, ' ');
	if (!field || fstatat(process, "exe", &program, 0) ||
	    readlinkat(process, "exe", path, sizeof(path) - 1) < 0)
		return NULL;
	copy = must_strdup(path);
	*text = (struct code_mapping){ .inode = program.st_ino, .path = copy };
	text->start = strtoull(field, &field, 10);
	text->end = strtoull(field, NULL, 10);
	return copy;
}
