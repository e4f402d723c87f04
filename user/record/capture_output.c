#include "record/capture_output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/block.h"

#define CAPTURE_MODE 0600

/* An earlier capture may push FILE.old out; some other file named by mistake may not. */
static int check_nothing_is_lost(const char *path, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE char *old_path = must_format("%s.old", path);

	if (fd < 0 || lseek(fd, 0, SEEK_END) <= 0 || block_file_version(fd, 0) ||
	    access(old_path, F_OK))
		return 0;
	return error_set(err, EEXIST,
			 "%s is not a capture, and moving it aside would overwrite %s\n"
			 "  choose another name with -o FILE",
			 path, old_path);
}

int capture_output_open(struct output_file *output, const char *path, const struct invoker *invoker,
			const struct warner *warner, struct error *err)
{
	if (output_file_open(output, path, CAPTURE_MODE, err))
		return -err->code;
	if (isatty(output->fd))
		return error_set(err, EINVAL,
				 "will not write a capture to a terminal\n"
				 "  redirect it, or name a file with -o FILE");
	if (output_file_is_descriptor(output, STDERR_FILENO))
		return error_set(err, EINVAL,
				 "will not write a capture where the messages go\n"
				 "  send standard error elsewhere, or name a file with -o FILE");
	if (!output->temporary_path)
		return 0;
	if (invoker->known && fchown(output->fd, invoker->uid, invoker->gid))
		warnf(warner, "the capture stays root's: %s", strerror(errno));
	return check_nothing_is_lost(path, err);
}
