/* Who, beside its owner, may read and write a new file. */
#pragma once

#include <stddef.h>

/* Gives the open file the mode `mode`, less whatever would let in someone whom one of the paths
 * keeps out. "-" is standard input. What is not a regular file keeps everyone out. */
void file_limit_access(int fd, unsigned mode, const char *const *paths, size_t count);

/* The mode that the umask gives a new file. Call while no other thread creates files. */
unsigned file_default_mode(void);
