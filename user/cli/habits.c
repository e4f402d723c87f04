#include "cli/habits.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "lang/diagnostic.h"

/* The lists have a space after each word. */
static const struct habit {
	/* NULL if the words are perf's commands, not options. */
	const char *commands;
	const char *words;
	const char *advice;
} habits[] = {
	{ "record top ", "-g --call-graph ", "leave it out: whole stacks are always recorded" },
	{ "record top ", "--off-cpu --switch-events ",
	  "leave it out: waits are recorded unless --cpu-only is given" },
	{ "record top ", "-e --event ",
	  "a recording samples the CPU clock; to count other events, write a script: bpfprof run --help" },
	{ "record top ", "--freq ", "write: -F HZ" },
	{ "record top ", "-G ", "write: --cgroup PATH" },
	{ "record top ", "--no-inherit ", "write: --no-children" },
	{ "report export view info dump symbolize ", "-i --input ",
	  "leave it out: the capture's name stands by itself" },
	{ "report ", "--stdio ", "leave it out: a report is text; bpfprof view is interactive" },
	{ "report ", "-g --call-graph -G ", "write: --show callers, or --show tree" },
	{ "report ", "--children --no-children -n ",
	  "leave it out: SELF, TOTAL and SAMPLES are all shown" },
	{ "report ", "-s --sort ",
	  "write: --show functions, modules, lines, threads or processes" },
	{ "report ", "-o --output ", "redirect standard output, or use: bpfprof export -o FILE" },
	{ "report export view diff ", "-p ", "write: --pid PID" },
	{ "report export view diff ", "-t ", "write: --tid TID" },
	{ "report export view diff ", "--time ", "write: --from TIME --to TIME" },
	{ "report export view diff ", "-S --symbols ", "write: --focus REGEX" },

	{ NULL, "stat ", "a recording ends with its times and counts: bpfprof -- CMD" },
	{ NULL, "script ", "for every event: bpfprof dump; to run a script: bpfprof run FILE" },
	{ NULL, "list ", "for the probe points of scripts: bpfprof -l 'PATTERN'" },
	{ NULL, "sched lock ", "every recording has waits: bpfprof report --view wait" },
	{ NULL, "trace probe ", "scripts trace system calls and functions: bpfprof run --help" },
	{ NULL, "flamegraph ", "write: bpfprof view, or bpfprof export -o cpu.svg" },
};

static bool lists(const char *list, const char *word)
{
	size_t length = strlen(word);

	for (; *list; list = strchr(list, ' ') + 1) {
		if (strcspn(list, " ") == length && !strncmp(list, word, length))
			return true;
	}
	return false;
}

/* Returns whether there is advice. `command` is NULL if `word` stands for one. */
static bool advise(const char *command, const char *word, struct error *err)
{
	for (size_t index = 0; index < ARRAY_LENGTH(habits); index++) {
		const struct habit *habit = &habits[index];
		bool applies = command ? habit->commands && lists(habit->commands, command)
				       : !habit->commands;

		if (applies && lists(habit->words, word)) {
			error_append(err, "\n  %s", habit->advice);
			return true;
		}
	}
	return false;
}

int explain_unknown_option(const struct command *command, const char *spelling, struct error *err)
{
	struct nearest nearest = { .wanted = spelling };

	error_set(err, EINVAL, "unknown option %s", spelling);
	if (advise(command->name, spelling, err))
		return -err->code;
	for (const struct option_group *group = command->groups; group->options; group++) {
		for (const struct option *option = group->options; option->help; option++) {
			AUTO_FREE char *name =
				option->name ? must_format("--%s", option->name) : NULL;

			if (name && spelling[1] == '-')
				nearest_consider(&nearest, name);
		}
	}
	return nearest_suggest(&nearest, err);
}

static bool is_data_file(const char *path)
{
	struct stat file;

	return !stat(path, &file) && S_ISREG(file.st_mode) && access(path, X_OK);
}

/* The caller frees it. */
static char *quote_words(char **words)
{
	struct buffer line = { 0 };

	for (; *words; words++) {
		AUTO_FREE char *printable = text_printable(*words);

		buffer_printf(&line, "%s", line.count ? " " : "");
		text_append_shell_word(&line, printable);
	}
	return buffer_text(&line);
}

int explain_unknown_command(char **words, const struct command *const *commands, struct error *err)
{
	AUTO_FREE char *shown = text_printable(words[0]);
	bool is_file = is_data_file(words[0]);
	struct nearest nearest = { .wanted = words[0] };
	AUTO_FREE char *line = quote_words(words);

	error_set(err, EINVAL, "\"%s\" is not a bpfprof command", shown);
	if (is_file)
		return error_append(
			err, "\n  for a capture: bpfprof report %s\n  for a script: bpfprof run %s",
			line, line);
	if (advise(NULL, shown, err))
		return -err->code;
	for (size_t index = 0; commands[index]; index++)
		nearest_consider(&nearest, commands[index]->name);
	nearest_suggest(&nearest, err);
	error_append(err, "\n  to profile it, write: bpfprof -- %s\n  the commands are:", line);
	for (size_t index = 0; commands[index]; index++)
		error_append(err, "%s %s", index ? "," : "", commands[index]->name);
	return -err->code;
}
