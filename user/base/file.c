#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"

enum {
	READ_BYTES = 4096,
	COPY_BYTES = 64 << 10,
};

void file_close(int *fd)
{
	int saved_errno = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved_errno;
}

int file_release(int *fd)
{
	int released = *fd;

	*fd = -1;
	return released;
}

bool file_can_open(size_t count)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return true;
	for (rlim_t fd = 0; count && fd < limit.rlim_cur; fd++)
		count -= fcntl((int)fd, F_GETFD) < 0;
	return !count;
}

bool file_count_is_high(size_t open_count)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) && open_count > limit.rlim_cur / 4;
}

int file_open_regular(const char *path)
{
	struct stat status;

	if (lstat(path, &status) || !S_ISREG(status.st_mode))
		return -1;
	return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

char *file_directory_of(const char *path)
{
	return must_format("%.*s.", (int)(text_base_name(path) - path), path);
}

int file_read_all(int fd, struct buffer *contents)
{
	for (;;) {
		ssize_t length;

		vector_reserve(contents, contents->count + READ_BYTES);
		length = TEMP_FAILURE_RETRY(read(fd, contents->items + contents->count,
						 contents->capacity - contents->count));
		if (length <= 0)
			return length ? -errno : 0;
		contents->count += length;
	}
}

int file_read_path(const char *path, struct buffer *contents)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : file_read_all(fd, contents);
}

char *file_read_text(const char *path)
{
	return file_read_text_in(AT_FDCWD, path);
}

char *file_read_text_in(int directory, const char *path)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	struct buffer contents = { 0 };
	int result = fd < 0 ? -errno : file_read_all(fd, &contents);

	if (!result)
		return buffer_text(&contents);
	buffer_free(&contents);
	errno = -result;
	return NULL;
}

long file_read_number(const char *path, long fallback)
{
	AUTO_FREE char *text = file_read_text(path);
	char *end = text;
	long number = text ? strtol(text, &end, 10) : 0;

	return end == text ? fallback : number;
}

int file_read_at(int fd, void *bytes, size_t length, uint64_t offset)
{
	for (size_t done = 0; done < length;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)bytes + done, length - done, (off_t)(offset + done)));

		if (got <= 0)
			return got ? -errno : -ENODATA;
		done += got;
	}
	return 0;
}

int file_write_all(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t written = write(fd, (const char *)bytes + done, length - done);
		struct pollfd writable = { .fd = fd, .events = POLLOUT };

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN) /* An inherited descriptor may be non-blocking. */
			poll(&writable, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int file_copy(int from, int to)
{
	char bytes[COPY_BYTES];
	ssize_t length;
	int result = 0;

	while (!result && (length = TEMP_FAILURE_RETRY(read(from, bytes, sizeof(bytes)))))
		result = length < 0 ? -errno : file_write_all(to, bytes, length);
	return result;
}

bool file_is_same(const char *one, const char *other)
{
	struct stat first;
	struct stat second;

	return strcmp(one, "-") != 0 && strcmp(other, "-") != 0 && !stat(one, &first) &&
	       !stat(other, &second) && file_status_is_same(&first, &second);
}
