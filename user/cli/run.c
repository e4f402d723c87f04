#include "cli/run.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/rooted_open.h"
#include "cli/messages.h"
#include "cli/target_options.h"
#include "cli/values.h"
#include "lang/compile.h"
#include "script/session.h"

enum {
	FIRST_LINE_BYTES = 256,
	READ_BYTES = 64 << 10,
	UNHURRIED_ACTIONS = 1000000,
};

struct run_settings {
	struct target_request target;
	struct script_options script;
	bool is_quiet;
	/* Set by the options that have no effect. */
	bool is_ignored;
	struct buffer contents;
};

static struct script_options *script_of(void *settings)
{
	return &((struct run_settings *)settings)->script;
}

static int set_text(void *settings, const char *value, struct error *err)
{
	if (script_of(settings)->text.text)
		return error_set(err, EINVAL, "a script or a pattern was given already");
	script_of(settings)->text =
		(struct script_source){ "<input>", value, .length = strlen(value) };
	return 0;
}

static int set_list(void *settings, const char *value, struct error *err)
{
	script_of(settings)->mode = SCRIPT_LIST;
	return set_text(settings, value, err);
}

static int set_list_with_variables(void *settings, const char *value, struct error *err)
{
	script_of(settings)->mode = SCRIPT_LIST_VARIABLES;
	return set_text(settings, value, err);
}

static int set_check(void *settings, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	script_of(settings)->mode = MAX(script_of(settings)->mode, SCRIPT_CHECK);
	return 0;
}

static int set_parse_only(void *settings, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	script_of(settings)->mode = MAX(script_of(settings)->mode, SCRIPT_PARSE);
	return 0;
}

static int set_duration(void *settings, const char *value, struct error *err)
{
	return parse_duration(value, &script_of(settings)->duration_ns, err);
}

static int add_preset(void *settings, const char *value, struct error *err)
{
	if (!strchr(value, '='))
		return error_set(err, EINVAL, "give a global and its value, such as limit=10");
	vector_push(&script_of(settings)->presets, (char *)value);
	return 0;
}

static int set_limit(void *settings, const char *value, struct error *err)
{
	return script_limits_set(&script_of(settings)->limits, value, err);
}

static int set_output(void *settings, const char *value, struct error *err)
{
	return parse_path(value, &script_of(settings)->output_path, err);
}

static int include_directory(void *settings, const char *value, struct error *err)
{
	AUTO_FREE char *pattern = must_format("%s/*.{stp,stpm}", value);
	glob_t paths = { 0 };
	struct stat status;
	int result = 0;

	if (stat(value, &status) || !S_ISDIR(status.st_mode))
		return error_set(err, EINVAL, "give a directory of .stp and .stpm files");
	glob(pattern, GLOB_BRACE, NULL, &paths);
	for (size_t index = 0; index < paths.gl_pathc && !result; index++) {
		const char *path = paths.gl_pathv[index];
		char *text = stat(path, &status) || !S_ISREG(status.st_mode) ||
					     status.st_size > MAX_SCRIPT_BYTES
				     ? NULL
				     : file_read_text(path);

		if (text)
			vector_push(&script_of(settings)->included,
				    (struct script_source){ must_strdup(path), text, strlen(text),
							    true, true });
		else
			result = error_set(err, EINVAL, "%s is no readable file of at most %s",
					   path, text_size(MAX_SCRIPT_BYTES).text);
	}
	globfree(&paths);
	return result;
}

static int raise_actions(void *settings, const char *value, struct error *err)
{
	struct script_limits *limits = &script_of(settings)->limits;

	(void)value;
	(void)err;
	limits->max_action = MAX(limits->max_action, UNHURRIED_ACTIONS);
	return 0;
}

/* In a recording, -d is the duration. */
static int accept_module(void *settings, const char *value, struct error *err)
{
	uint64_t ns;

	(void)settings;
	if (!parse_duration(value, &ns, err) && access(value, F_OK))
		return error_set(err, EINVAL,
				 "for a script this names a file of symbols, as in SystemTap\n"
				 "  scripts take their duration with -T %s",
				 value);
	return 0;
}

static int refuse_guru_mode(void *settings, const char *value, struct error *err)
{
	(void)settings;
	(void)value;
	return error_set(err, ENOTSUP,
			 "bpfprof has no guru mode: a script can neither hold C nor change memory\n"
			 "  run it without -g to see what needs that");
}

static const struct option options[] = {
	OPTION('e', "script", "'SCRIPT'", "the script itself, instead of FILE", set_text),
	OPTION('T', "duration", "SECONDS", "end the script after this long", set_duration),
	OPTION('G', "global", "NAME=VALUE", "give a global its first value", add_preset),
	OPTION('D', "limit", "LIMIT=N", "change a limit, such as MAXMAPENTRIES", set_limit),
	OPTION('o', "output", "FILE", "print there, and not on standard output", set_output),
	FLAG_OPTION('v', "verbose", "tell of each step, and show the verifier's log on a failure",
		    struct run_settings, script.verbose),
	FLAG_OPTION('w', "no-warnings", "print no warnings", struct run_settings, is_quiet),
	OPTION('I', "include", "DIR", "add its .stp and .stpm files to the library",
	       include_directory),
	FLAG_OPTION(0, "skip-badvars", "a $variable that cannot be read gives 0",
		    struct run_settings, script.skips_bad_variables),
	{ 0 },
};

static const struct option stap_options[] = {
	OPTION(0, "suppress-time-limits", NULL, "raise MAXACTION to a million", raise_actions),
	OPTION('d', NULL, "FILE", "no effect: every file's symbols are read as needed",
	       accept_module),
	FLAG_OPTION(0, "ldd", "likewise", struct run_settings, is_ignored),
	FLAG_OPTION(0, "all-modules", "likewise", struct run_settings, is_ignored),
	OPTION('g', NULL, NULL, "guru mode, which is refused", refuse_guru_mode),
	{ 0 },
};

static const struct option mode_options[] = {
	OPTION('l', "list", "PATTERN", "list the probe points that match", set_list),
	OPTION('L', "list-variables", "PATTERN", "the same, with their variables",
	       set_list_with_variables),
	OPTION(0, "check", NULL, "compile it and have the kernel verify it; run nothing",
	       set_check),
	OPTION(0, "parse-only", NULL, "check its syntax alone", set_parse_only),
	{ 0 },
};

static bool read_script(struct run_settings *settings, const char *path, struct error *err)
{
	bool is_input = !strcmp(path, "-");
	AUTO_CLOSE int opened = is_input ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *shown = text_printable(path);
	struct buffer *contents = &settings->contents;
	ssize_t length = is_input || opened >= 0 ? 1 : -1;

	while (length > 0 && contents->count <= MAX_SCRIPT_BYTES) {
		vector_reserve(contents, contents->count + READ_BYTES);
		length = TEMP_FAILURE_RETRY(read(is_input ? STDIN_FILENO : opened,
						 contents->items + contents->count, READ_BYTES));
		contents->count += MAX(length, 0);
	}
	if (length < 0) {
		error_set(err, errno, "cannot read the script \"%s\": %s%s", shown, strerror(errno),
			  strchr(path, '{') ? "\n  a script's text goes after -e" : "");
		return false;
	}
	settings->script.text =
		(struct script_source){ is_input ? "<input>" : path, buffer_text(contents),
					.length = contents->count };
	return true;
}

static bool may_read_arguments(const struct script_source *text)
{
	return !fnmatch("*[$@][#1-9]*", text->text, 0) || strstr(text->text, "arg");
}

/* Here "--" only ends the options, as it does for SystemTap. */
static int take_arguments(struct run_settings *settings, const struct operands *operands,
			  struct error *err)
{
	vector_for_each(word, &operands->words)
		vector_push(&settings->script.arguments, (char *)*word);
	for (char **word = operands->after_dashes; word && *word; word++)
		vector_push(&settings->script.arguments, *word);
	if (!settings->script.text.text && !settings->script.arguments.count)
		return error_set(
			err, EINVAL,
			"no script was given\n"
			"  name its file, or - for standard input, or give its text after -e");
	return target_options_finish(&settings->target, &(struct operands){ 0 }, err);
}

static void print_with_prefix(void *prefix, const char *text)
{
	fprintf(stderr, "%s%s\n", (const char *)prefix, text);
}

static void print_nothing(void *context, const char *text)
{
	(void)context;
	(void)text;
}

static int run_script(struct run_settings *settings, const struct operands *operands)
{
	struct script_options *script = &settings->script;
	struct error err;
	int status;

	if (take_arguments(settings, operands, &err))
		return command_usage_error(&run_command, &err);
	if (!script->text.text) {
		if (file_is_same(script->arguments.items[0], script->output_path)) {
			error_set(
				&err, EINVAL,
				"will not write over the script\n  choose another name with -o FILE");
			return command_usage_error(&run_command, &err);
		}
		if (!read_script(settings, script->arguments.items[0], &err)) {
			show_error(&err);
			return EXIT_FAILURE;
		}
		vector_splice(&script->arguments, 0, 1, 0);
	}
	if (script->mode == SCRIPT_RUN && !strpbrk(script->text.text, "{} \t\n") &&
	    *script->text.name == '<' && script->text.length) {
		error_set(
			&err, EINVAL,
			"-e takes a script, not the name of an event\n"
			"  a recording always samples the CPU clock; a script can use: probe perf.hw.cpu_cycles { ... }");
		return command_usage_error(&run_command, &err);
	}
	if (operands->after_dashes && script->arguments.count &&
	    !may_read_arguments(&script->text)) {
		error_set(&err, EINVAL,
			  "the words after -- are a script's arguments, and this one takes none\n"
			  "  to launch a command, write: -c 'CMD'");
		return command_usage_error(&run_command, &err);
	}
	if (settings->is_quiet)
		script->warnings = script->script_warnings = (struct warner){ print_nothing, NULL };
	status = script_session_run(script, &err);
	if (status >= 0)
		return status;
	show_error(&err);
	return EXIT_FAILURE;
}

static int run_words(char **words)
{
	struct run_settings settings = {
		.script = { .target = &settings.target,
			    .limits = script_limits_default(),
			    .output_path = "-",
			    .warnings = stderr_warner,
			    .script_warnings = { print_with_prefix, "WARNING: " },
			    .script_errors = { print_with_prefix, "ERROR: " },
			    .progress = { print_with_prefix, "bpfprof: " } },
	};
	struct operands operands;
	int status;

	if (command_parse(&run_command, words, &settings, &operands, &status))
		status = run_script(&settings, &operands);
	operands_free(&operands);
	target_request_free(&settings.target);
	vector_free(&settings.script.arguments);
	vector_free(&settings.script.presets);
	vector_for_each(file, &settings.script.included) {
		free((char *)file->name);
		free((char *)file->text);
	}
	vector_free(&settings.script.included);
	buffer_free(&settings.contents);
	return status;
}

/* What follows the #! of the file's first line; "" if there is none. */
static const char *read_interpreter_line(const char *path, char line[FIRST_LINE_BYTES])
{
	AUTO_CLOSE int fd = open_regular_in_root(-1, path);
	ssize_t length = fd < 0 ? 0 : read(fd, line, FIRST_LINE_BYTES - 1);

	line[MAX(length, 0)] = 0;
	line[strcspn(line, "\n")] = 0;
	return text_starts_with(line, "#!") ? line + 2 : "";
}

/* By its name, or by a #! line that names this program. */
static bool is_script_file(const char *path)
{
	char line[FIRST_LINE_BYTES];
	const char *interpreter = read_interpreter_line(path, line);

	return text_ends_with(path, ".stp") || strstr(interpreter, "bpfprof") ||
	       strstr(interpreter, program_invocation_short_name);
}

/* The kernel passes all the words of a #! line as one, followed by the file's path. */
static bool starts_with_interpreter_words(char **words)
{
	char line[FIRST_LINE_BYTES];

	return words[0] && words[1] && strpbrk(words[0], " \t\r") &&
	       strstr(read_interpreter_line(words[1], line), words[0]);
}

static int run(char **words)
{
	__attribute__((cleanup(command_words_free))) struct command_words all = { 0 };
	struct error err;

	if (!starts_with_interpreter_words(words))
		return run_words(words);
	/* The kernel leaves the carriage return of a CRLF in the line. */
	words[0][strcspn(words[0], "\r")] = 0;
	if (!*words[0])
		return run_words(words + 1);
	if (command_words_split(&all, words[0], &err) || all.through_shell) {
		error_set(
			&err, EINVAL,
			"cannot split the options of the script's #! line\n"
			"  close each quote, and put shell characters such as $ and | in single quotes");
		return command_usage_error(&run_command, &err);
	}
	/* Instead of their NULL. */
	all.words.count--;
	while (*++words)
		vector_push(&all.words, must_strdup(*words));
	vector_push(&all.words, NULL);
	return run_words(all.words.items + !strcmp(all.words.items[0], run_command.name));
}

static bool is_like(const char *word, const char *pattern)
{
	return !fnmatch(pattern, word, FNM_EXTMATCH);
}

bool words_name_a_script(char **words)
{
	if (starts_with_interpreter_words(words))
		return true;
	if (words[0][0] != '-')
		return is_script_file(words[0]);
	for (const char *previous = ""; *words && strcmp(*words, "--") != 0; previous = *words++) {
		/* The options whose value could look like a script. */
		if (is_like(previous, "@(-*([vwgqa])[cno]|--command|--name|--output|--thread)"))
			continue;
		if (is_like(*words, "-*([vwg])[elL]*") ||
		    is_like(*words, "--@(script|list|list-variables|check|parse-only)?(=*)") ||
		    is_script_file(*words))
			return true;
	}
	return false;
}

static void print_examples(FILE *out)
{
	fputs("\nExamples:\n"
	      "  sudo bpfprof -x 1234 -e 'probe process.thread.begin { println(tid()) }'\n"
	      "  sudo bpfprof -c ls -e 'global n; probe process.syscall "
	      "{ n[syscall_name($syscall)]++ }'\n"
	      "  sudo bpfprof iotop.stp -T 10\n"
	      "  bpfprof -L 'kernel.trace(\"sched_*\")'\n"
	      "\nExits 0, also on Ctrl-C; 1 if the script or its command fails; "
	      "2 on a usage error.\n",
	      out);
}

const struct command run_command = {
	.name = "run",
	.arguments = "FILE|-|-e 'SCRIPT' [OPTION...] [ARGUMENT...]",
	.purpose = "Run a script in SystemTap's language",
	.groups = (const struct option_group[]){ { "Script", options },
						 { "Target", script_target_options },
						 { "Without running it", mode_options },
						 { "As in SystemTap", stap_options },
						 { 0 } },
	.print_more_help = print_examples,
	.run = run,
};
