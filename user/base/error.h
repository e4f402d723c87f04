/* Errors travel up as values; only the command line prints them. */
#pragma once

enum {
	ERROR_MESSAGE_BYTES = 4096,
};

struct error {
	/* An errno value. */
	int code;
	/* What failed and why; further lines, indented by two spaces, say what to do. */
	char message[ERROR_MESSAGE_BYTES];
};

/* Fills err and returns -code, so that a caller can `return error_set(...)`. */
int error_set(struct error *err, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Adds to the message, and returns -err->code. */
int error_append(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A callback for non-fatal warnings. */
struct warner {
	void (*warn)(void *context, const char *text);
	void *context;
};

void warnf(const struct warner *warner, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
