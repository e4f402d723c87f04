#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error_set(struct error *err, int code, const char *format, ...)
{
	va_list arguments;

	err->code = code > 0 ? code : EIO;
	va_start(arguments, format);
	vsnprintf(err->message, sizeof(err->message), format, arguments);
	va_end(arguments);
	return -err->code;
}

int error_append(struct error *err, const char *format, ...)
{
	size_t used = strlen(err->message);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err->message + used, sizeof(err->message) - used, format, arguments);
	va_end(arguments);
	return -err->code;
}

void warnf(const struct warner *warner, const char *format, ...)
{
	char text[ERROR_MESSAGE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	warner->warn(warner->context, text);
}
