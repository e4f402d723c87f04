#include "cli/messages.h"
#include "cli/reading.h"
#include "report/dump_text.h"

static int dump(const struct reading *reading, const void *settings)
{
	(void)settings;
	print_dump(stdout, reading->reader);
	return finish_standard_output();
}

static int run(char **words)
{
	return run_on_captures(&dump_command, words, NULL, NULL, dump);
}

const struct command dump_command = {
	.name = "dump",
	.arguments = "[FILE]",
	.purpose = "Print every event of a capture as a line of JSON",
	.groups = (const struct option_group[]){ { 0 } },
	.run = run,
};
