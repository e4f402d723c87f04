#include "cli/messages.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void show_error(const struct error *err)
{
	fprintf(stderr, "bpfprof: %s\n", err->message);
}

static void print_warning(void *context, const char *text)
{
	(void)context;
	fprintf(stderr, "bpfprof: warning: %s\n", text);
}

const struct warner stderr_warner = { .warn = print_warning };

static void print_news(void *context, const char *text)
{
	(void)context;
	fprintf(stderr, "bpfprof: %s\n", text);
}

const struct warner stderr_announcer = { .warn = print_news };

int finish_standard_output(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return EXIT_SUCCESS;
	fprintf(stderr, "bpfprof: cannot write standard output: %s\n", strerror(errno));
	return EXIT_FAILURE;
}
