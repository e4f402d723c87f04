#include "script/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "store/plain_output.h"

enum {
	STALL_TIMEOUT_MS = 2000,
};

static bool wait_for_reader(const struct script_output *output)
{
	struct pollfd watched[] = { { .fd = output->file.fd, .events = POLLOUT },
				    { .fd = output->signal_fd, .events = POLLIN } };

	TEMP_FAILURE_RETRY(poll(watched, ARRAY_LENGTH(watched), -1));
	return watched[0].revents || poll(watched, 1, STALL_TIMEOUT_MS) > 0;
}

/* Signals are blocked, so each write must be small enough for a pipe to accept without blocking. */
static int write_out(const struct script_output *output, const char *bytes, size_t length)
{
	struct stat status;
	bool can_stall = fstat(output->file.fd, &status) || !S_ISREG(status.st_mode);
	int result = 0;

	while (length && !result) {
		size_t piece = can_stall ? MIN(length, PIPE_BUF) : length;

		if (can_stall && !wait_for_reader(output))
			return -EINTR;
		result = file_write_all(output->file.fd, bytes, piece);
		bytes += piece;
		length -= piece;
	}
	return result;
}

static ssize_t take_text(void *output, const char *bytes, size_t length)
{
	int result = write_out(output, bytes, length);

	errno = -result;
	return result ? 0 : (ssize_t)length;
}

int script_output_open(struct script_output *output, const char *path, int signal_fd,
		       struct error *err)
{
	*output = (struct script_output){ .signal_fd = signal_fd };
	if (plain_output_open(&output->file, path, NULL, 0, err))
		return -err->code;
	output->stream = fopencookie(output, "w", (cookie_io_functions_t){ .write = take_text });
	return output->stream ? 0 : output_file_explain(&output->file, errno, err);
}

void script_output_close(struct script_output *output)
{
	if (output->stream)
		fclose(output->stream);
	output_file_close(&output->file);
}
