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
#include "base/text.h"
#include "format/trace.h"
#include "lib/host.h"
#include "lib/settings.h"

#define TEMPORARY_EXTENSION ".pftrace"

enum {
	/* Holds the label, after a program's name of any length. */
	HEAD_BYTES = 2048,
	/* After the name. */
	STAT_FIELDS_BEFORE_START = 20,
};

enum contents {
	CONTENTS_REPLACEABLE,
	CONTENTS_OWN_TRACE,
	CONTENTS_NO_TRACE,
};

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

static int open_variant(struct output *output, const char *path, const char *middle)
{
	int error = name_variant(output, path, middle);

	return error ? error : open_path(output);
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

/* By doubling and halving, since a host may have reloaded its plug-in thousands of times. */
static int open_numbered(struct output *output, const char *path)
{
	uint64_t taken = 0;
	uint64_t vacant = 1;
	int error;

	for (; is_number_taken(output, path, vacant); vacant *= 2)
		taken = vacant;
	while (taken + 1 < vacant) {
		uint64_t middle = taken + (vacant - taken) / 2;

		*(is_number_taken(output, path, middle) ? &taken : &vacant) = middle;
	}
	output->is_numbered = true;
	error = name_numbered(output, path, vacant);
	return error ? error : open_path(output);
}

static enum contents contents_of(const struct output *output)
{
	char head[HEAD_BYTES] = "";
	ssize_t length;
	int fd;

	if (!S_ISREG(output->opened.st_mode) || !output->opened.st_size)
		return CONTENTS_REPLACEABLE;
	fd = open(output->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	length = fd < 0 ? -1 : read(fd, head, sizeof(head) - 1);
	if (fd >= 0)
		close(fd);
	if (!text_starts_with(head, trace_format_perfetto.signature) &&
	    !text_starts_with(head, trace_format_chrome.signature))
		return CONTENTS_NO_TRACE;
	return memmem(head, length, output->label, strlen(output->label)) ? CONTENTS_OWN_TRACE
									  : CONTENTS_REPLACEABLE;
}

/* A container gives each run the same id, so the label also has the start time, in ticks. */
static void make_label(struct output *output)
{
	char stat[HEAD_BYTES];
	const char *field;

	host_read_text("/proc/self/stat", stat, sizeof(stat));
	field = strrchr(stat, ')');
	for (int skipped = 0; field && skipped < STAT_FIELDS_BEFORE_START; skipped++)
		field = strchr(field + 1, ' ');
	snprintf(output->label, sizeof(output->label), "(run %d-%lu)", getpid(),
		 field ? strtoul(field, NULL, 10) : 0);
}

int output_open(struct output *output, const char *path, bool replaces_own)
{
	enum contents contents;
	char middle[16];
	int error;

	output->fd = -1;
	output->is_temporary = !path;
	output->is_numbered = false;
	make_label(output);
	if (!path)
		return open_temporary(output);
	error = open_variant(output, path, "");
	if (error == -EWOULDBLOCK) {
		snprintf(middle, sizeof(middle), ".%d", getpid());
		error = open_variant(output, path, middle);
	}
	/* Both are in use, by other copies of the library. */
	if (error == -EWOULDBLOCK)
		return open_numbered(output, path);
	contents = error ? CONTENTS_REPLACEABLE : contents_of(output);
	if (contents == CONTENTS_REPLACEABLE || (contents == CONTENTS_OWN_TRACE && replaces_own))
		return error;
	output_close(output);
	return contents == CONTENTS_OWN_TRACE ? open_numbered(output, path) : -EEXIST;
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
