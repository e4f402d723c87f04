#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/export.h"
#include "cli/messages.h"
#include "cli/selection_options.h"
#include "cli/source_options.h"
#include "cli/values.h"

struct view_settings {
	struct selection_settings selection;
	const char *output_path;
	const char *source_directory;
	bool no_open;
};

static int set_output(void *settings, const char *value, struct error *err)
{
	if (!strcmp(value, "-"))
		return error_set(err, EINVAL,
				 "a browser needs a file\n"
				 "  for standard output, use bpfprof export -f html");
	return parse_path(value, &((struct view_settings *)settings)->output_path, err);
}

static int set_source(void *settings, const char *value, struct error *err)
{
	return parse_source_directory(value, &((struct view_settings *)settings)->source_directory,
				      err);
}

static const struct option options[] = {
	OPTION('o', "output", "OUT", "where to write the page (default FILE.html)", set_output),
	FLAG_OPTION(0, "no-open", "only print the page's path", struct view_settings, no_open),
	OPTION(0, "source", "DIR", "where the source tree is now", set_source),
	FULL_COMMANDS_OPTION,
	{ 0 },
};

/* Beside the capture if that can be, and otherwise in the current directory. */
static char *default_path(const char *capture)
{
	AUTO_FREE char *copy = must_strdup(capture);

	if (!strcmp(capture, "-"))
		return must_strdup(DEFAULT_CAPTURE_PATH ".html");
	return must_format("%s.html",
			   access(dirname(copy), W_OK) ? text_base_name(capture) : capture);
}

/* The first that $BROWSER lists, or the desktop's. NULL if there is no screen. */
static char *browser_program(void)
{
	const char *listed = getenv("BROWSER");

	if (listed && strcspn(listed, ": "))
		return must_format("%.*s", (int)strcspn(listed, ": "), listed);
	return getenv("DISPLAY") || getenv("WAYLAND_DISPLAY") ? must_strdup("xdg-open") : NULL;
}

/* Does not wait: a browser that was not running yet would keep the terminal. */
static void open_in_browser(char *path)
{
	AUTO_FREE char *program = browser_program();
	char *words[] = { program, path, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int code;

	if (!program)
		return;
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	code = posix_spawnp(NULL, program, &actions, &attributes, words, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	if (code)
		warnf(&stderr_warner, "cannot run %s: %s; open the page yourself, or set BROWSER",
		      program, strerror(code));
}

/* The page tells all that the capture does, so it is as private. */
static int write_page(const struct reading *reading, const struct selection *selection,
		      const char *source_directory, const char *path, struct error *err)
{
	struct export_options chosen = { .with_source = true,
					 .source_directory = source_directory };
	mode_t mask = umask(S_IRWXG | S_IRWXO);
	int result = write_export(reading, selection, exporter_named("html"), chosen, path, err);

	umask(mask);
	return result;
}

static int view(const struct reading *reading, const struct selection *selection,
		const void *settings_pointer)
{
	const struct view_settings *settings = settings_pointer;
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *full_path = NULL;
	struct error err;

	/* Also, a browser refuses to run as root. */
	if (!leave_sudo(&err))
		path = settings->output_path ? must_strdup(settings->output_path)
					     : default_path(reading->files.words.items[0]);
	if (!path || write_page(reading, selection, settings->source_directory, path, &err)) {
		show_error(&err);
		return EXIT_FAILURE;
	}
	full_path = realpath(path, NULL);
	puts(full_path ? full_path : path);
	if (full_path && !settings->no_open)
		open_in_browser(full_path);
	return finish_standard_output();
}

static int run(char **words)
{
	struct view_settings settings = { .selection = { .outline_commands = true,
							 .has_time_axis = true } };

	return run_on_selection(&view_command, words, &settings, NULL, view);
}

const struct command view_command = {
	.name = "view",
	.arguments = "[FILE...] [OPTION...]",
	.purpose = "Explore a capture in a browser",
	.groups = (const struct option_group[]){ { "Options", options },
						 { "View and filters", selection_options },
						 { 0 } },
	.run = run,
};
