#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "base/version.h"
#include "cli/command_table.h"
#include "cli/completion.h"
#include "cli/habits.h"
#include "cli/messages.h"
#include "debuginfo/debug_reader.h"
#include "script/dwarf/protocol.h"
#include "target/signals.h"

static void print_overview(FILE *out)
{
	fputs("bpfprof tells where a program's time went: running, waiting, "
	      "and waiting for whom.\n\n"
	      "Usage: bpfprof [record] TARGET [OPTION...]\n"
	      "       bpfprof FILE.stp|-e 'SCRIPT' [OPTION...]\n"
	      "       bpfprof COMMAND [ARGUMENT...]\n"
	      "       bpfprof [COMMAND] --help, or --version\n\nCommands:\n",
	      out);
	for (size_t index = 0; commands[index]; index++)
		fprintf(out, "  %-11s%s\n", commands[index]->name, commands[index]->purpose);
}

static int print_first_steps(void)
{
	print_overview(stderr);
	fputs("\nTo begin:\n"
	      "  sudo bpfprof -c 'make -j2'     launch a command\n"
	      "  sudo bpfprof -p 1234 -d 10s    or attach to a process\n"
	      "  bpfprof report                 then read the capture\n",
	      stderr);
	return EXIT_USAGE;
}

/* Otherwise the capture could be opened as descriptor 2, and warnings written into it. A launched
 * command finds them closed again. */
static void fill_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			return;
	}
}

static int refuse_unknown_command(char **words)
{
	struct error err;

	explain_unknown_command(words, commands, &err);
	show_error(&err);
	return EXIT_USAGE;
}

/* `topic` may be NULL. */
static int print_help(const char *topic)
{
	if (topic && command_named(topic))
		return command_print_help(command_named(topic));
	print_overview(stdout);
	command_print_options(&record_command, stdout);
	return finish_standard_output();
}

static bool asks_for(const char *word, const char *letter, const char *name)
{
	return !strcmp(word, letter) ||
	       !strcmp(word + (text_starts_with(word, "--") ? 2 : 0), name);
}

int main(int argc, char **argv)
{
	char **words = argv + 1;
	const struct command *command;

	signal_disarm_user_signals();
	fill_standard_descriptors();
	if (argc < 2)
		return print_first_steps();
	if (!strcmp(words[0], DEBUG_READER_ARGUMENT))
		debug_reader_main(dwarf_serve);
	if (asks_for(words[0], "-h", "help"))
		return print_help(words[1]);
	if (asks_for(words[0], "-V", "version")) {
		puts("bpfprof " BPFPROF_VERSION);
		return finish_standard_output();
	}
	if (!strcmp(words[0], COMPLETION_ARGUMENT)) {
		completion_print(words + 1);
		return finish_standard_output();
	}
	command = command_meant_by(&words);
	return command ? command->run(words) : refuse_unknown_command(words);
}
