/* Allocation that cannot fail: out of memory, the process ends with a message. A capture
 * survives that as it survives SIGKILL. Sizes that come from input are checked by their parsers. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Frees a local when it goes out of scope. */
#define AUTO_FREE __attribute__((cleanup(free_pointee)))

/* Prints the message and exits with status 1, running only the handlers of at_quick_exit(). */
_Noreturn void fail_at_once(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_for_memory(void);

void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *must_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *must_vformat(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

static inline void free_pointee(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}
