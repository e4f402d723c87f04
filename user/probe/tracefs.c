#include "probe/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

int tracefs_open(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

int tracefs_event_id(int root, const char *event)
{
	AUTO_FREE char *path = must_format("events/%s/id", event);
	AUTO_FREE char *id = file_read_text_in(root, path);

	return id ? (int)strtol(id, NULL, 10) : -errno;
}
