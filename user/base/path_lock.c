#include "base/path_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash_map.h"
#include "base/text.h"

/* A byte that no file reaches and no other program locks alone. */
#define FILE_LOCK_OFFSET (1LL << 62)
/* How long to wait for a holder that is exiting. */
#define LOCK_WAIT_NS (200 * NS_PER_MS)

enum {
	MAX_PAUSE_US = 10 * 1000,
};

static void set_lock(int fd, short type, off_t offset)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = type, .l_start = offset, .l_len = 1 });
}

static bool is_locked_by_another(int fd, off_t offset)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = offset, .l_len = 1 };

	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK && lock.l_start == offset;
}

void path_lock_file(int fd)
{
	set_lock(fd, F_WRLCK, FILE_LOCK_OFFSET);
}

bool path_is_being_written(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);

	return is_locked_by_another(fd, FILE_LOCK_OFFSET);
}

/* Each name maps to one byte of its directory. A directory takes only shared locks, so each
 * contender takes one and then checks for another holder; on a conflict, both back off for a random
 * time. */
bool path_lock_name(const char *path, int *lock)
{
	const char *name = text_base_name(path);
	AUTO_FREE char *directory_path = file_directory_of(path);
	AUTO_CLOSE int directory = open(directory_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	off_t offset = (off_t)(hash_bytes(name, strlen(name), 0) % FILE_LOCK_OFFSET);
	uint64_t deadline = clock_now() + LOCK_WAIT_NS;

	*lock = -1;
	do {
		set_lock(directory, F_RDLCK, offset);
		if (!is_locked_by_another(directory, offset) && !path_is_being_written(path)) {
			*lock = file_release(&directory);
			return true;
		}
		set_lock(directory, F_UNLCK, offset);
		usleep(clock_now() % MAX_PAUSE_US);
	} while (clock_now() < deadline);
	return false;
}
