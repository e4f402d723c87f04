#include "cli/reading.h"

#include "cli/messages.h"

static int open_and_use(struct reading *reading, const void *settings,
			int (*use)(const struct reading *reading, const void *settings))
{
	struct operands *files = &reading->files;
	struct error err;
	int status;

	for (char **word = files->after_dashes; word && *word; word++)
		vector_push(&files->words, *word);
	if (!files->words.count)
		vector_push(&files->words, DEFAULT_CAPTURE_PATH);
	reading->reader =
		capture_reader_open(files->words.items, files->words.count, &stderr_warner, &err);
	if (!reading->reader) {
		show_error(&err);
		return EXIT_FAILURE;
	}
	status = use(reading, settings);
	capture_reader_free(reading->reader);
	return status;
}

int run_on_captures(const struct command *command, char **words, void *settings,
		    int (*check)(void *settings, struct error *err),
		    int (*use)(const struct reading *reading, const void *settings))
{
	struct reading reading;
	struct error err;
	int status;

	if (command_parse(command, words, settings, &reading.files, &status))
		status = check && check(settings, &err) ? command_usage_error(command, &err)
							: open_and_use(&reading, settings, use);
	operands_free(&reading.files);
	return status;
}
