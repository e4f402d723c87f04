#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path_lock.h"
#include "base/text.h"

static bool is_standard_output(const struct output_file *output)
{
	return !strcmp(output->path, "-");
}

static const char *advice_for(int code)
{
	switch (code) {
	case ENOENT:
	case ENOTDIR:
		return "create the directory, or choose another path with -o FILE";
	case EISDIR:
		return "name a file in it with -o FILE";
	case ENOSPC:
	case EDQUOT:
		return "free some space, or choose another path with -o FILE";
	case EFBIG:
		return "raise ulimit -f, or choose another path with -o FILE";
	case EPIPE:
		return "its reader has gone; write to a file with -o FILE";
	case ENXIO:
		return "nothing reads from it; start the reader first";
	default:
		return "choose another path with -o FILE";
	}
}

int output_file_explain(const struct output_file *output, int code, struct error *err)
{
	AUTO_FREE char *name =
		text_printable(is_standard_output(output) ? "standard output" : output->path);

	if (code == ELOOP)
		return error_set(err, code,
				 "cannot write %s: it is a symbolic link, "
				 "and bpfprof never writes through one\n"
				 "  remove it, or name the file itself with -o FILE",
				 name);
	return error_set(err, code, "cannot write %s: %s\n  %s", name, strerror(code),
			 advice_for(code));
}

int output_file_refuse_busy(const char *path, struct error *err)
{
	AUTO_FREE char *name = text_printable(path);

	return error_set(err, EBUSY,
			 "%s is in use by another bpfprof\n"
			 "  wait until that one ends, or choose another name with -o FILE",
			 name);
}

/* Process substitution gives such paths: symlinks, but to descriptors that we already hold. */
static bool names_own_descriptor(const char *path)
{
	return !fnmatch("/dev/fd/*", path, FNM_PATHNAME) ||
	       !fnmatch("/proc/self/fd/*", path, FNM_PATHNAME) || !strcmp(path, "/dev/stdout") ||
	       !strcmp(path, "/dev/stderr");
}

static char *descriptor_path(int fd)
{
	return must_format("/proc/self/fd/%d", fd);
}

/* NFS and FAT lack O_TMPFILE, and such a file cannot be linked without /proc. */
static int open_temporary(struct output_file *output, mode_t mode)
{
	int directory_length = (int)(text_base_name(output->path) - output->path);
	AUTO_FREE char *directory = file_directory_of(output->path);
	int fd = open(directory, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
	AUTO_FREE char *link = descriptor_path(fd);

	output->temporary_path = must_format("%.*sbpfprof-%d-%jx", directory_length, output->path,
					     getpid(), (uintmax_t)clock_now());
	if (fd < 0 || faccessat(AT_FDCWD, link, F_OK, AT_EACCESS)) {
		file_close(&fd);
		fd = open(output->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		output->has_temporary_name = fd >= 0;
	}
	if (fd >= 0)
		path_lock_file(fd);
	return fd;
}

/* A symlink or a directory fails here, each with its own errno. A FIFO's reader may still be
 * starting, so wait briefly for it. */
static int open_special(const char *path)
{
	uint64_t deadline = clock_now() + 2 * NS_PER_SECOND;
	int fd;

	while ((fd = open(path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) < 0 &&
	       errno == ENXIO && clock_now() < deadline)
		usleep(10 * 1000);
	if (fd >= 0)
		fcntl(fd, F_SETFL, 0);
	return fd;
}

/* -1, with errno set, on failure. */
static int open_descriptor(struct output_file *output, mode_t mode)
{
	struct stat status;

	if (is_standard_output(output))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (names_own_descriptor(output->path))
		return open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (lstat(output->path, &status))
		return errno == ENOENT && *text_base_name(output->path)
			       ? open_temporary(output, mode)
			       : -1;
	if (S_ISREG(status.st_mode))
		return open_temporary(output, mode);
	if (S_ISBLK(status.st_mode)) {
		errno = EPERM;
		return -1;
	}
	return open_special(output->path);
}

int output_file_open(struct output_file *output, const char *path, mode_t mode, struct error *err)
{
	*output = (struct output_file){ .path = path, .name_lock = -1 };
	output->fd = open_descriptor(output, mode);
	return output->fd < 0 ? output_file_explain(output, errno, err) : 0;
}

bool output_file_is_descriptor(const struct output_file *output, int fd)
{
	struct stat ours;
	struct stat theirs;

	return !fstat(output->fd, &ours) && !fstat(fd, &theirs) && !S_ISCHR(ours.st_mode) &&
	       file_status_is_same(&ours, &theirs);
}

int output_file_reserve(struct output_file *output, struct error *err)
{
	if (!output->temporary_path)
		return 0;
	if (!path_lock_name(output->path, &output->name_lock))
		return output_file_refuse_busy(output->path, err);
	return output->guard ? output->guard(output->path, err) : 0;
}

/* Fails with EEXIST if the name is taken. */
static int link_unnamed(const struct output_file *output, const char *name)
{
	AUTO_FREE char *link = descriptor_path(output->fd);

	return linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

static bool take_temporary_name(struct output_file *output)
{
	output->has_temporary_name =
		output->has_temporary_name || !link_unnamed(output, output->temporary_path);
	return output->has_temporary_name;
}

/* From here on, the lock on the file itself keeps others away. */
static void forget_temporary(struct output_file *output)
{
	free(output->temporary_path);
	output->temporary_path = NULL;
	output->has_temporary_name = false;
	file_close(&output->name_lock);
}

int output_file_commit(struct output_file *output, bool keep_old, struct error *err)
{
	AUTO_FREE char *old_path = must_format("%s.old", output->path);
	AUTO_FREE char *shown = text_printable(output->path);
	struct stat status;
	bool is_taken;

	if (!output->temporary_path)
		return 0;
	is_taken = !lstat(output->path, &status);
	if (is_taken && path_is_being_written(output->path))
		return output_file_refuse_busy(output->path, err);
	if (output->guard && output->guard(output->path, err))
		return -err->code;
	if (is_taken && keep_old && status.st_size) {
		if (rename(output->path, old_path))
			return error_set(err, errno,
					 "cannot move the earlier %s to %s.old: %s\n  %s", shown,
					 shown, strerror(errno), advice_for(EPERM));
		is_taken = false;
	}
	if (is_taken || output->has_temporary_name
		    ? !take_temporary_name(output) || rename(output->temporary_path, output->path)
		    : link_unnamed(output, output->path))
		return output_file_explain(output, errno, err);
	forget_temporary(output);
	return 0;
}

bool output_file_rescue(struct output_file *output, struct error *err)
{
	AUTO_FREE char *shown = text_printable(output->temporary_path);

	if (!take_temporary_name(output))
		return false;
	error_append(err, "\n  this one is %s instead", shown);
	forget_temporary(output);
	return true;
}

void output_file_close(struct output_file *output)
{
	if (!output->path)
		return;
	if (output->has_temporary_name)
		unlink(output->temporary_path);
	forget_temporary(output);
	file_close(&output->fd);
}
