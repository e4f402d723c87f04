#include "binary/rooted_open.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

int open_if_regular(int handle)
{
	AUTO_FREE char *link = NULL;
	struct stat status;

	if (handle < 0 || fstat(handle, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	link = must_format("/proc/self/fd/%d", handle);
	/* Without O_NONBLOCK, a lease on the file would hold up the open. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_path_in_root(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_NO_MAGICLINKS | (root >= 0 ? RESOLVE_IN_ROOT : 0),
	};

	return (int)syscall(SYS_openat2, root >= 0 ? root : AT_FDCWD, path, &how, sizeof(how));
}

int open_regular_in_root(int root, const char *path)
{
	AUTO_CLOSE int handle = open_path_in_root(root, path);

	return open_if_regular(handle);
}

int open_regular_proc_link(int at, const char *link)
{
	AUTO_CLOSE int handle = openat(at, link, O_PATH | O_CLOEXEC);

	return open_if_regular(handle);
}
