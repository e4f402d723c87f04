#include "code/recent_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "binary/rooted_open.h"

enum {
	MAX_FILES = 64,
	/* A held file counts as this many descriptors, so a low RLIMIT_NOFILE is left to other
	 * uses. */
	DESCRIPTOR_WEIGHT = 8,
};

static uint64_t key_of(const struct code_mapping *mapping)
{
	uint64_t numbers[] = { mapping->device, mapping->inode };

	return hash_bytes(mapping->path, strlen(mapping->path),
			  hash_bytes(numbers, sizeof(numbers), 0));
}

/* Returns -1 if there is none. */
static int held_descriptor(struct recent_files *recent, const struct code_mapping *mapping)
{
	uint64_t key = key_of(mapping);
	uint64_t revived = hash_map_get(&recent->earlier, key);

	if (revived) {
		hash_map_remove(&recent->earlier, key);
		hash_map_set(&recent->current, key, revived);
	}
	return (int)hash_map_get(&recent->current, key) - 1;
}

int recent_files_open(struct recent_files *recent, const struct code_mapping *mapping)
{
	int fd = held_descriptor(recent, mapping);

	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* While a file is open on one of these, no other has its inode's number. Snapshots on btrfs and
 * bcachefs share their numbers, and a server may give one out again. */
static bool is_told_apart(const struct code_mapping *mapping, int fd)
{
	static const unsigned long kinds[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
					       TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC };
	struct statfs file_system;
	struct stat status;

	if (fstatfs(fd, &file_system) || fstat(fd, &status) || status.st_dev != mapping->device ||
	    status.st_ino != mapping->inode)
		return false;
	for (size_t index = 0; index < ARRAY_LENGTH(kinds); index++) {
		if ((unsigned long)file_system.f_type == kinds[index])
			return true;
	}
	return false;
}

/* 0 if it is not known. */
static uint64_t mount_of(int directory, const char *path)
{
	struct statx status;

	if (statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status))
		return 0;
	return status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id + 1 : 0;
}

/* Only the mounts of / and /usr: an open file on any other would block its unmount. */
static bool is_on_a_lasting_mount(int fd)
{
	uint64_t mount = mount_of(fd, "");

	return mount && (mount == mount_of(AT_FDCWD, "/") || mount == mount_of(AT_FDCWD, "/usr"));
}

static bool is_on_device(const char *path, uint64_t device)
{
	struct stat status;

	return !stat(path, &status) && status.st_dev == device;
}

/* Returns a new descriptor, or -1. Another mount namespace has mounts of its own for our files. */
static int open_lasting(const struct code_mapping *mapping, int fd)
{
	AUTO_CLOSE int ours = -1;

	if (is_on_a_lasting_mount(fd))
		return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (is_on_device("/", mapping->device) || is_on_device("/usr", mapping->device))
		ours = open_regular_in_root(-1, mapping->path);
	if (ours < 0 || !is_on_a_lasting_mount(ours) || !is_told_apart(mapping, ours))
		return -1;
	return file_release(&ours);
}

void recent_files_add(struct recent_files *recent, const struct code_mapping *mapping, int fd)
{
	size_t count = recent->current.count + recent->earlier.count;

	if (count >= MAX_FILES || file_count_is_high((count + 1) * DESCRIPTOR_WEIGHT) ||
	    !is_told_apart(mapping, fd) || held_descriptor(recent, mapping) >= 0)
		return;
	hash_map_set(&recent->current, key_of(mapping), open_lasting(mapping, fd) + 1);
}

void recent_files_sweep(struct recent_files *recent)
{
	hash_map_for_each(entry, &recent->earlier)
		close((int)entry->value - 1);
	hash_map_free(&recent->earlier);
	recent->earlier = recent->current;
	recent->current = (struct hash_map){ 0 };
}

void recent_files_free(struct recent_files *recent)
{
	while (recent->current.entries || recent->earlier.entries)
		recent_files_sweep(recent);
}
