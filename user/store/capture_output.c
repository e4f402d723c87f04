#include "store/capture_output.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path_lock.h"
#include "base/text.h"
#include "capture/block.h"

#define CAPTURE_MODE 0600
#define OTHER_NAME "\n  remove it, or choose another name with -o FILE"

enum occupant {
	/* Or an empty file. */
	OCCUPANT_NONE,
	OCCUPANT_CAPTURE,
	OCCUPANT_OTHER,
	OCCUPANT_UNREADABLE,
};

static const char *const occupant_descriptions[] = {
	[OCCUPANT_CAPTURE] = "is a capture",
	[OCCUPANT_OTHER] = "is not a capture",
	[OCCUPANT_UNREADABLE] = "cannot be read, to see whether it is a capture",
};

static enum occupant occupant_of(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	struct stat status;

	if (lstat(path, &status) || (S_ISREG(status.st_mode) && !status.st_size))
		return OCCUPANT_NONE;
	if (fd < 0 && S_ISREG(status.st_mode))
		return OCCUPANT_UNREADABLE;
	return block_file_version(fd, 0) ? OCCUPANT_CAPTURE : OCCUPANT_OTHER;
}

static int refuse(const char *path, enum occupant occupant, struct error *err)
{
	AUTO_FREE char *shown = text_printable(path);

	return error_set(err, EEXIST, "will not replace %s: it %s" OTHER_NAME, shown,
			 occupant_descriptions[occupant]);
}

/* The file that a shell has just made for `>FILE` is empty, but not for long. */
static bool is_redirected_to(const char *path)
{
	struct stat status;
	struct stat stream;

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (!lstat(path, &status) && !fstat(fd, &stream) &&
		    file_status_is_same(&status, &stream))
			return true;
	}
	return false;
}

int capture_output_guard(const char *path, struct error *err)
{
	AUTO_FREE char *shown = text_printable(path);
	AUTO_FREE char *old_path = must_format("%s.old", path);
	enum occupant occupant = occupant_of(path);

	if (is_redirected_to(path))
		return error_set(err, EEXIST,
				 "will not replace %s: standard output or error goes there\n"
				 "  choose another name with -o FILE",
				 shown);
	if (occupant != OCCUPANT_CAPTURE)
		return occupant ? refuse(path, occupant, err) : 0;
	if (path_is_being_written(old_path))
		return output_file_refuse_busy(old_path, err);
	occupant = occupant_of(old_path);
	if (occupant == OCCUPANT_NONE || occupant == OCCUPANT_CAPTURE)
		return 0;
	return error_set(err, EEXIST,
			 "will not move the earlier capture to %s.old: that file %s" OTHER_NAME,
			 shown, occupant_descriptions[occupant]);
}

int capture_output_protect(const char *path, struct error *err)
{
	enum occupant occupant = occupant_of(path);

	if (occupant == OCCUPANT_NONE || occupant == OCCUPANT_OTHER)
		return 0;
	return refuse(path, occupant, err);
}

int capture_output_open(struct output_file *output, const char *path, const struct invoker *invoker,
			const struct warner *warner, struct error *err)
{
	if (output_file_open(output, path, CAPTURE_MODE, err))
		return -err->code;
	output->guard = capture_output_guard;
	if (isatty(output->fd))
		return error_set(err, EINVAL,
				 "will not write a capture to a terminal\n"
				 "  redirect it, or name a file with -o FILE");
	if (output_file_is_descriptor(output, STDERR_FILENO))
		return error_set(err, EINVAL,
				 "will not write a capture where the messages go\n"
				 "  send standard error elsewhere, or name a file with -o FILE");
	if (output->temporary_path && invoker->known &&
	    fchown(output->fd, invoker->uid, invoker->gid))
		warnf(warner, "the capture stays root's: %s", strerror(errno));
	return 0;
}
