#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/messages.h"
#include "cli/run.h"
#include "record/debug_reader.h"

static const struct command *const commands[] = {
	&record_command, &report_command,    &export_command, &view_command,
	&diff_command,   &symbolize_command, &info_command,   &dump_command,
	&top_command,    &replay_command,    &run_command,    &check_command,
};

static void print_overview(FILE *out)
{
	fputs("bpfprof tells where a program's time went: running, waiting, "
	      "and waiting for whom.\n\n"
	      "Usage: bpfprof [record] TARGET [OPTION...]\n"
	      "       bpfprof FILE.stp|-e 'SCRIPT' [OPTION...]\n"
	      "       bpfprof COMMAND [ARGUMENT...]\n"
	      "       bpfprof [COMMAND] --help, or --version\n\nCommands:\n",
	      out);
	for (size_t index = 0; index < ARRAY_LENGTH(commands); index++)
		fprintf(out, "  %-11s%s\n", commands[index]->name, commands[index]->purpose);
	command_print_options(&record_command, out);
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

static int refuse_unknown_command(const char *word)
{
	AUTO_FREE char *shown = text_printable(word);

	fprintf(stderr,
		"bpfprof: \"%s\" is not a bpfprof command\n"
		"  to profile it, write: bpfprof -- %s\n"
		"  the commands are:",
		shown, shown);
	for (size_t index = 0; index < ARRAY_LENGTH(commands); index++)
		fprintf(stderr, "%s %s", index ? "," : "", commands[index]->name);
	fputc('\n', stderr);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	fill_standard_descriptors();
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_overview(stdout);
		return finish_standard_output();
	}
	if (!strcmp(argv[1], DEBUG_READER_ARGUMENT))
		debug_reader_main();
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("bpfprof " BPFPROF_VERSION);
		return finish_standard_output();
	}
	for (size_t index = 0; index < ARRAY_LENGTH(commands); index++) {
		if (!strcmp(argv[1], commands[index]->name))
			return commands[index]->run(argv + 2);
	}
	if (words_name_a_script(argv + 1))
		return run_command.run(argv + 1);
	return argv[1][0] == '-' ? record_command.run(argv + 1) : refuse_unknown_command(argv[1]);
}
