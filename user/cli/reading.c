#include "cli/reading.h"

#include "cli/messages.h"

bool reading_open(struct reading *reading, const struct command *command, char **words,
		  void *settings, int (*check)(void *settings, struct error *err), int *exit_status)
{
	struct operands *files = &reading->files;
	struct error err;

	reading->reader = NULL;
	if (!command_parse(command, words, settings, files, exit_status))
		return false;
	if (check && check(settings, &err)) {
		*exit_status = command_usage_error(command, &err);
		return false;
	}
	operands_join(files);
	if (!files->words.count)
		vector_push(&files->words, DEFAULT_CAPTURE_PATH);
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
