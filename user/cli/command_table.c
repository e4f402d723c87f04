#include "cli/command_table.h"

#include "cli/run.h"

const struct command *const commands[] = {
	&record_command, &report_command,    &export_command, &view_command, &annotate_command,
	&diff_command,   &symbolize_command, &info_command,   &dump_command, &top_command,
	&replay_command, &run_command,       &check_command,  NULL,
};

const struct command *command_named(const char *name)
{
	const struct command *const *command = commands;

	while (*command && strcmp((*command)->name, name) != 0)
		command++;
	return *command;
}

const struct command *command_meant_by(char ***words)
{
	const char *first = **words;
	const struct command *named = command_named(first);

	if (named) {
		(*words)++;
		return named;
	}
	if (words_name_a_script(*words))
		return &run_command;
	return first[0] == '-' ? &record_command : NULL;
}
