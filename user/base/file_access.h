/* Permissions for new files. */
#pragma once

#include <stddef.h>

/* Sets the file's mode to `mode`, minus any bit that would grant access that one of the paths
 * denies. "-" is standard input. Anything but a regular file denies all but the owner. */
void file_limit_access(int fd, unsigned mode, const char *const *paths, size_t count);

/* The mode that the umask gives a new file. Call while no other thread creates files. */
unsigned file_default_mode(void);
