#include "cli/reading.h"

#include "cli/messages.h"

/* The length of FILE. in FILE.12; 0 if the name does not end that way. */
static size_t series_prefix(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")] ? (size_t)(dot + 1 - path)
									: 0;
}

static int compare_versions(const void *left, const void *right)
{
	return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* A shell puts FILE.10 before FILE.2. */
static void sort_series(const char **paths, size_t count)
{
	for (size_t from = 0, to; from < count; from = to) {
		size_t prefix = series_prefix(paths[from]);

		for (to = from + 1; prefix && to < count; to++) {
			if (series_prefix(paths[to]) != prefix ||
			    strncmp(paths[from], paths[to], prefix) != 0)
				break;
		}
		qsort(paths + from, to - from, sizeof(*paths), compare_versions);
	}
}

static int take_first_operand(const struct command *command, struct operands *files, void *settings,
			      struct error *err)
{
	const char *first = files->words.count ? files->words.items[0] : NULL;

	if (!command->take_first_operand)
		return 0;
	if (first)
		vector_splice(&files->words, 0, 1, 0);
	return command->take_first_operand(settings, first, err);
}

bool reading_parse(struct reading *reading, const struct command *command, char **words,
		   void *settings, int (*check)(void *settings, struct error *err),
		   int *exit_status)
{
	struct operands *files = &reading->files;
	struct error err;

	reading->reader = NULL;
	if (!command_parse(command, words, settings, files, exit_status))
		return false;
	operands_join(files);
	if ((check && check(settings, &err)) ||
	    take_first_operand(command, files, settings, &err)) {
		*exit_status = command_usage_error(command, &err);
		return false;
	}
	sort_series(files->words.items, files->words.count);
	if (!files->words.count)
		vector_push(&files->words, DEFAULT_CAPTURE_PATH);
	return true;
}

static bool reading_open(struct reading *reading, const struct command *command, char **words,
			 void *settings, int (*check)(void *settings, struct error *err),
			 int *exit_status)
{
	const struct operands *files = &reading->files;
	struct error err;

	if (!reading_parse(reading, command, words, settings, check, exit_status))
		return false;
	reading->reader =
		capture_reader_open(files->words.items, files->words.count, &stderr_warner, &err);
	if (!reading->reader) {
		show_error(&err);
		*exit_status = EXIT_FAILURE;
	}
	return reading->reader;
}

void reading_close(struct reading *reading)
{
	if (reading->reader)
		capture_reader_free(reading->reader);
	operands_free(&reading->files);
}

int run_on_captures(const struct command *command, char **words, void *settings,
		    int (*check)(void *settings, struct error *err),
		    int (*use)(const struct reading *reading, const void *settings))
{
	struct reading reading;
	int status;

	if (reading_open(&reading, command, words, settings, check, &status))
		status = use(&reading, settings);
	reading_close(&reading);
	return status;
}
