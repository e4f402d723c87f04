#include "lib/host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	LINE_BYTES = 1024,
};

void host_warn(const char *format, ...)
{
	char line[LINE_BYTES] = "bpfprof: ";
	size_t length = strlen(line);
	uint64_t written = 0;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line + length, sizeof(line) - length, format, arguments);
	va_end(arguments);
	for (; line[length]; length++) {
		if ((unsigned char)line[length] < ' ')
			line[length] = '?';
	}
	line[length++] = '\n';
	host_write(STDERR_FILENO, line, length, &written);
}

const char *host_error_text(int error)
{
	const char *text = strerrordesc_np(-error);

	return text ? text : "Unknown error";
}

static int write_all(int fd, const char *bytes, size_t length, uint64_t *written)
{
	while (length) {
		ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes, length));

		if (count <= 0)
			return count ? -errno : -EIO;
		bytes += count;
		length -= count;
		*written += count;
	}
	return 0;
}

/* A signal that was pending before the write is the host's own, and stays. */
static void discard_signal(int number, const sigset_t *pending_before)
{
	const struct timespec no_wait = { 0 };
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	if (!sigismember(pending_before, number))
		sigtimedwait(&only, NULL, &no_wait);
}

int host_write(int fd, const void *bytes, size_t length, uint64_t *written)
{
	sigset_t fatal;
	sigset_t original;
	sigset_t pending;
	int error;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &original);
	sigpending(&pending);
	error = write_all(fd, bytes, length, written);
	if (error == -EPIPE || error == -EFBIG)
		discard_signal(error == -EPIPE ? SIGPIPE : SIGXFSZ, &pending);
	pthread_sigmask(SIG_SETMASK, &original, NULL);
	return error;
}

void host_read_text(const char *path, char *text, size_t capacity)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, capacity - 1);

	text[length > 0 ? length : 0] = '\0';
	if (fd >= 0)
		close(fd);
}

const char *host_program_name(void)
{
	const char *path = (const char *)getauxval(AT_EXECFN);

	return path ? basename(path) : "";
}

void *host_map(size_t bytes, int fd)
{
	int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, bytes, MADV_DONTFORK);
	/* Clearing a huge page would hold up a real-time thread. */
	madvise(memory, bytes, MADV_NOHUGEPAGE);
	return memory;
}
