#include "base/scratch_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"

const char *scratch_directory(void)
{
	const char *chosen = secure_getenv("TMPDIR");

	return chosen && *chosen ? chosen : "/var/tmp";
}

int scratch_file_open(uint64_t *max_bytes)
{
	AUTO_FREE char *path = must_format("%s/bpfprof-XXXXXX", scratch_directory());
	AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
	struct statvfs disk;
	struct rlimit size;

	*max_bytes = 0;
	if (fd < 0 || unlink(path) || fstatvfs(fd, &disk) || getrlimit(RLIMIT_FSIZE, &size))
		return -1;
	*max_bytes = MIN((uint64_t)disk.f_bavail * disk.f_frsize / 2, size.rlim_cur);
	return file_release(&fd);
}
