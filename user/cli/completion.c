#include "cli/completion.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/command_table.h"
#include "export/exporter.h"
#include "report/report.h"
#include "script/runtime/runtime.h"
#include "target/proc.h"

static void begin_answer(const char *kind, const char *word, const char *typed)
{
	printf("%s\t%.*s\n", kind, (int)(typed - word), word);
}

static void offer(const char *typed, const char *choice, const char *description)
{
	AUTO_FREE char *shown_choice = text_printable(choice);
	AUTO_FREE char *shown_description = text_printable(description);

	if (text_starts_with(choice, typed))
		printf("%s\t%s\n", shown_choice, shown_description);
}

static void offer_formats(const char *typed)
{
	for (size_t index = 0; index < exporter_count; index++)
		offer(typed, exporters[index].name, exporters[index].description);
}

static void offer_views(const char *typed)
{
	for (enum view view = 0; view < VIEW_COUNT; view++)
		offer(typed, views[view].name, "");
}

static void offer_sections(const char *typed)
{
	for (size_t index = 0; index < report_section_count; index++)
		offer(typed, report_sections[index].name, report_sections[index].description);
	offer(typed, "all", "every section");
}

static void offer_limits(const char *typed)
{
	for (size_t index = 0; script_limit_name(index); index++) {
		AUTO_FREE char *choice = must_format("%s=", script_limit_name(index));

		offer(typed, choice, "");
	}
}

static void offer_processes(const char *typed, bool by_name)
{
	AUTO_PIDS struct pid_list pids = { 0 };

	proc_list_processes(&pids);
	vector_for_each(pid, &pids) {
		AUTO_FREE char *id = must_format("%d", *pid);
		AUTO_FREE char *name = proc_name(*pid);

		if (*pid != getpid() && *name)
			offer(typed, by_name ? name : id, by_name ? "" : name);
	}
}

static void offer_process_ids(const char *typed)
{
	offer_processes(typed, false);
}

static void offer_process_names(const char *typed)
{
	offer_processes(typed, true);
}

/* An option's value is known by what the help calls it. */
static const struct value_type {
	const char *value_name_glob;
	const char *shell_kind;
	void (*offer)(const char *typed);
} value_types[] = {
	{ "FILE", "files", NULL },
	{ "OUT", "files", NULL },
	{ "*DIR*", "files", NULL },
	{ "PATH", "cgroups", NULL },
	{ "'CMD'", "programs", NULL },
	{ "FORMAT", "nothing", offer_formats },
	{ "VIEW", "nothing", offer_views },
	{ "SECTION*", "nothing", offer_sections },
	{ "LIMIT=N", "nothing", offer_limits },
	{ "PID*", "nothing", offer_process_ids },
	{ "NAME", "nothing", offer_process_names },
	{ "*", "nothing", NULL },
};

static void complete_value(const struct option *option, const char *word, const char *typed)
{
	const struct value_type *kind = value_types;
	bool is_list = strchr(option->value_name, ',');

	while (fnmatch(kind->value_name_glob, option->value_name, 0))
		kind++;
	if (is_list && strchr(typed, ','))
		typed = strrchr(typed, ',') + 1;
	begin_answer(kind->shell_kind, word, typed);
	if (kind->offer)
		kind->offer(typed);
}

static void offer_options(const struct command *command, const char *typed)
{
	for (const struct option_group *group = command->groups; group->options; group++) {
		for (const struct option *option = group->options; option->help; option++) {
			AUTO_FREE char *spelling = must_format("--%s", option->name ?: "");

			if (option->letter)
				offer(typed, (char[]){ '-', option->letter, 0 }, option->help);
			if (option->name)
				offer(typed, spelling, option->help);
		}
	}
	offer(typed, "--help", "list the options");
}

static void offer_commands(const char *typed)
{
	for (const struct command *const *command = commands; *command; command++)
		offer(typed, (*command)->name, (*command)->purpose);
}

static void complete_operand(const struct command *command, const char *word, bool after_dashes)
{
	if (command->refuse_operand)
		begin_answer(after_dashes ? "launch" : "nothing", word, word);
	else
		begin_answer("files", word, word);
}

static void complete_word(const struct command *command, const char *word)
{
	const char *attached;
	const struct option *option = command_valued_option(command, word, &attached);

	if (option && attached) {
		complete_value(option, word, attached);
	} else if (word[0] == '-' || (!word[0] && command->refuse_operand)) {
		begin_answer("nothing", word, word);
		offer_options(command, word);
	} else {
		complete_operand(command, word, false);
	}
}

static void complete_arguments(const struct command *command, char **words, const char *last)
{
	for (; words[1]; words++) {
		const char *attached;
		const struct option *option = command_valued_option(command, *words, &attached);

		if (!strcmp(*words, "--")) {
			complete_operand(command, last, true);
			return;
		}
		if (!option || attached)
			continue;
		if (!words[2]) {
			complete_value(option, last, last);
			return;
		}
		words++;
	}
	complete_word(command, last);
}

void completion_print(char **words)
{
	const struct command *command;
	const char *last = NULL;

	for (char **word = words; *word; word++)
		last = *word;
	if (!last)
		return;
	if (!words[1] && last[0] != '-') {
		begin_answer("scripts", last, last);
		offer_commands(last);
	} else if (!strcmp(words[0], "help")) {
		begin_answer("nothing", last, last);
		offer_commands(last);
	} else if ((command = command_meant_by(&words))) {
		complete_arguments(command, words, last);
	}
}
