/* Whole reads and writes that survive interruption. Failures are negative errno values. */
#pragma once

#include <errno.h>
#include <sys/stat.h>

#include "base/bytes.h"

/* Closes a local descriptor when it goes out of scope, unless it is negative. */
#define AUTO_CLOSE __attribute__((cleanup(file_close)))

/* Closes *fd if it is open, and sets it to -1. */
void file_close(int *fd);

/* Hands over a descriptor that AUTO_CLOSE would close. */
int file_release(int *fd);

/* Whether RLIMIT_NOFILE allows this many more descriptors. */
bool file_can_open(size_t count);

/* Whether this count exceeds a quarter of RLIMIT_NOFILE, the most that one subsystem should
 * hold. */
bool file_count_is_high(size_t open_count);

/* For reading. -1 if the path is a symbolic link, or anything else but a regular file. */
int file_open_regular(const char *path);

/* A path to the directory that holds this one. The caller frees it. */
char *file_directory_of(const char *path);

/* Appends everything up to the end of the file. */
int file_read_all(int fd, struct buffer *contents);
int file_read_path(const char *path, struct buffer *contents);

/* The caller frees the text. NULL, with errno set, on failure. */
char *file_read_text(const char *path);
char *file_read_text_in(int directory, const char *path);

/* The first number in a file such as a sysctl, or `fallback`. */
long file_read_number(const char *path, long fallback);

/* Fails with -ENODATA if the file ends first. */
int file_read_at(int fd, void *bytes, size_t length, uint64_t offset);

int file_write_all(int fd, const void *bytes, size_t length);

/* Writes to `to` everything up to the end of `from`. */
int file_copy(int from, int to);

static inline bool file_is_out_of_space(int result)
{
	return result == -ENOSPC || result == -EDQUOT;
}

static inline bool file_status_is_same(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Whether both paths exist and lead to one file. "-" names none. */
bool file_is_same(const char *one, const char *other);
