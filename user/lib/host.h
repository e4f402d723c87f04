/* I/O and memory for code that runs inside a host program. Nothing here calls malloc(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One line on stderr. */
void host_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The text for a negative errno value. Unlike strerror(), it loads no translations. */
const char *host_error_text(int error);

/* Writes all of it, or gives a negative errno value. It raises neither SIGPIPE nor SIGXFSZ. Adds
 * what was written to `written`. */
int host_write(int fd, const void *bytes, size_t length, uint64_t *written);

/* The start of a small file, as a string. Empty if it cannot be read. */
void host_read_text(const char *path, char *text, size_t capacity);

/* The name of the file that was executed. argv[0] may hold a title by now, with secrets in it. */
const char *host_program_name(void);

/* Zeroed memory that is touched only as used and that a forked child does not get. `fd` is -1 for
 * private memory. NULL on failure. */
void *host_map(size_t bytes, int fd);
