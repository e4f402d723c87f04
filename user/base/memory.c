#include "base/memory.h"

#include <stdio.h>
#include <string.h>

void fail_at_once(const char *format, ...)
{
	va_list arguments;

	fputs("bpfprof: ", stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	quick_exit(EXIT_FAILURE);
}

void fail_for_memory(void)
{
	fail_at_once("out of memory\n"
		     "  raise the limit; of a capture, ask for less with --from and --to");
}

static void *checked(void *memory)
{
	if (!memory)
		fail_for_memory();
	return memory;
}

void *must_calloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), size));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, MAX(count, 1), size));
}

char *must_strdup(const char *text)
{
	return checked(strdup(text));
}

char *must_vformat(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *must_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = must_vformat(format, arguments);
	va_end(arguments);
	return text;
}
