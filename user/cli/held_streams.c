#include "cli/held_streams.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

enum {
	COPY_BYTES = 64 << 10,
};

int held_streams_divert(struct held_streams *streams, struct error *err)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *path =
		must_format("%s/bpfprof-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);

	if (nothing < 0 || (streams->output = mkostemp(path, O_CLOEXEC | O_APPEND)) < 0)
		return error_set(err, errno,
				 "cannot make a file for the command's output: %s\n"
				 "  set TMPDIR to a directory that can be written",
				 strerror(errno));
	unlink(path);
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (isatty(fd) && (streams->originals[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0)
			dup2(fd == STDIN_FILENO ? nothing : streams->output, fd);
	}
	return 0;
}

void held_streams_restore(struct held_streams *streams)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (streams->originals[fd] >= 0)
			dup2(streams->originals[fd], fd);
		file_close(&streams->originals[fd]);
	}
}

/* Only up to its present end, since the command may have left a child that writes on. */
void held_streams_show(struct held_streams *streams)
{
	off_t end = streams->output < 0 ? 0 : lseek(streams->output, 0, SEEK_END);
	char bytes[COPY_BYTES];

	for (off_t offset = 0; offset < end; offset += COPY_BYTES) {
		size_t length = MIN(end - offset, COPY_BYTES);

		if (file_read_at(streams->output, bytes, length, offset) ||
		    file_write_all(STDOUT_FILENO, bytes, length))
			break;
	}
	file_close(&streams->output);
}
