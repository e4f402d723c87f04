#include "lib/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "lib/settings.h"
#include "lib/trace_label.h"

#define TEMPORARY_EXTENSION ".pftrace"

static const char *extension_of(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && !strchr(dot, '/') ? dot : path + strlen(path);
}

bool output_is_json(const struct output *output)
{
	return !strcasecmp(extension_of(output->path), ".json");
}

/* The host may change its directory before the trace is written. */
static int append_path(struct output *output, const char *text, size_t length)
{
	size_t used = strlen(output->path);

	if (!used && *text != '/' && getcwd(output->path, sizeof(output->path) - 1)) {
		used = strlen(output->path);
		if (used > 1)
			output->path[used++] = '/';
	}
	if (used + length >= sizeof(output->path))
		return -ENAMETOOLONG;
	memcpy(output->path + used, text, length);
	output->path[used + length] = '\0';
	return 0;
}

static int set_path(struct output *output, const char *stem, size_t stem_length, const char *middle,
		    const char *extension)
{
	output->path[0] = '\0';
	if (append_path(output, stem, stem_length) || append_path(output, middle, strlen(middle)))
		return -ENAMETOOLONG;
	return append_path(output, extension, strlen(extension));
}

/* A host that has closed its standard streams must not print into the trace. */
static int adopt(struct output *output, int fd)
{
	if (fd < 0)
		return -errno;
	output->fd = fd;
	if (fd <= STDERR_FILENO) {
		output->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(fd);
	}
	if (output->fd < 0 || fstat(output->fd, &output->opened))
		return -EMFILE;
	fcntl(output->fd, F_SETFL, 0);
	if (S_ISREG(output->opened.st_mode) && flock(output->fd, LOCK_EX | LOCK_NB) &&
	    errno == EWOULDBLOCK) {
		close(output->fd);
		output->fd = -1;
		return -EWOULDBLOCK;
	}
	return 0;
}

/* O_NONBLOCK refuses a FIFO that nobody reads. */
static int open_path(struct output *output)
{
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

	return adopt(output, open(output->path, flags | (output->is_temporary ? O_NOFOLLOW : 0),
				  output->is_temporary ? 0600 : 0666));
}

static int open_temporary(struct output *output)
{
	const char *directory = settings_text("TMPDIR");
	char name[64];

	if (!directory)
		directory = "/tmp";
	snprintf(name, sizeof(name), "/bpfprof-%d-XXXXXX", getpid());
	if (set_path(output, directory, strlen(directory), name, TEMPORARY_EXTENSION))
		return -ENAMETOOLONG;
	return adopt(output, mkostemps(output->path, strlen(TEMPORARY_EXTENSION), O_CLOEXEC));
}

static int name_variant(struct output *output, const char *path, const char *middle)
{
	const char *extension = extension_of(path);

	return set_path(output, path, extension - path, middle, extension);
}

static int open_variant(struct output *output, const char *path, const char *middle,
			enum trace_contents *contents)
{
	int error = name_variant(output, path, middle);

	if (!error)
		error = open_path(output);
	if (error)
		*contents = error == -EWOULDBLOCK ? CONTENTS_OTHERS_TRACE : CONTENTS_REPLACEABLE;
	else
		*contents = trace_contents_at(output->path);
	return error;
}

static int name_numbered(struct output *output, const char *path, uint64_t number)
{
	char middle[48];

	snprintf(middle, sizeof(middle), ".%d.%ju", getpid(), (uintmax_t)number);
	return name_variant(output, path, middle);
}

static bool is_number_taken(struct output *output, const char *path, uint64_t number)
{
	struct stat status;

	return !name_numbered(output, path, number) && !lstat(output->path, &status);
}

/* Finds a free number by exponential search, since a host may have reloaded its plug-in thousands
 * of times. */
static int open_numbered(struct output *output, const char *path)
{
	uint64_t taken = 0;
	uint64_t unused_number = 1;
	int error;

	for (; is_number_taken(output, path, unused_number); unused_number *= 2)
		taken = unused_number;
	while (taken + 1 < unused_number) {
		uint64_t middle = taken + (unused_number - taken) / 2;

		*(is_number_taken(output, path, middle) ? &taken : &unused_number) = middle;
	}
	output->is_numbered = true;
	error = name_numbered(output, path, unused_number);
	return error ? error : open_path(output);
}

/* Whether the process's earlier trace has that name, because the plain one was in use. */
static bool used_alternate_name(struct output *output, const char *path, const char *middle)
{
	return !name_variant(output, path, middle) &&
	       trace_contents_at(output->path) == CONTENTS_OWN_TRACE;
}

int output_open(struct output *output, const char *path, bool replaces_own)
{
	enum trace_contents contents = CONTENTS_OTHERS_TRACE;
	char middle[16];
	int error = 0;

	output->fd = -1;
	output->is_temporary = !path;
	output->is_numbered = false;
	if (!path)
		return open_temporary(output);
	snprintf(middle, sizeof(middle), ".%d", getpid());
	if (!used_alternate_name(output, path, middle))
		error = open_variant(output, path, "", &contents);
	if (contents == CONTENTS_OTHERS_TRACE) {
		output_close(output);
		error = open_variant(output, path, middle, &contents);
	}
	if (contents == CONTENTS_REPLACEABLE || (contents == CONTENTS_OWN_TRACE && replaces_own))
		return error;
	output_close(output);
	return contents == CONTENTS_NO_TRACE ? -EEXIST : open_numbered(output, path);
}

/* A daemon closes all descriptors, and the number may be another file's by now. */
static bool has_descriptor(const struct output *output)
{
	struct stat status;

	return !fstat(output->fd, &status) && file_status_is_same(&output->opened, &status);
}

int output_begin(struct output *output)
{
	struct stat status;
	bool was_moved = stat(output->path, &status)
				 ? errno == ENOENT
				 : !file_status_is_same(&output->opened, &status);
	int error = 0;

	if (was_moved || !has_descriptor(output)) {
		output_close(output);
		error = open_path(output);
	}
	if (!error && ftruncate(output->fd, 0) && errno != EINVAL)
		error = -errno;
	return error;
}

int output_close(struct output *output)
{
	int error = 0;

	if (has_descriptor(output)) {
		/* A forked child shares the lock, and would keep it. */
		flock(output->fd, LOCK_UN);
		if (close(output->fd) && errno != EINTR)
			error = -errno;
	}
	output->fd = -1;
	return error;
}
