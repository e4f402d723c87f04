#include "record/recent_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

enum {
	MOST_FILES = 64,
	/* Each counts this many times, so that a low limit is left to uses that need it. */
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

/* While a file is open, no other gets its inode's number. But snapshots on btrfs share their
 * numbers and the device that the kernel reports; stat() gives another device there. */
static bool is_told_apart(const struct code_mapping *mapping, int fd)
{
	struct stat status;

	return mapping->device && !fstat(fd, &status) && status.st_dev == mapping->device &&
	       status.st_ino == mapping->inode;
}

void recent_files_add(struct recent_files *recent, const struct code_mapping *mapping, int fd)
{
	size_t count = recent->current.count + recent->earlier.count;

	if (count >= MOST_FILES || file_count_is_high((count + 1) * DESCRIPTOR_WEIGHT) ||
	    !is_told_apart(mapping, fd) || held_descriptor(recent, mapping) >= 0)
		return;
	hash_map_set(&recent->current, key_of(mapping), fcntl(fd, F_DUPFD_CLOEXEC, 0) + 1);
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
