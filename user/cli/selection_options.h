/* The views and filters of the commands that read captures. */
#pragma once

#include "analysis/selection.h"
#include "cli/reading.h"

/* Must be the first member of the settings of a command that takes these options. */
struct selection_settings {
	struct filter filter;
	bool no_inlines;
	bool native;
	/* Set by a command whose output is made to be passed on, unless it gets --full-commands. */
	bool outline_commands;
	/* Set by a command that shows each event, rather than sums. */
	bool has_time_axis;
	/* Set by one that must not skip what is outside --from and --to. */
	bool needs_whole_capture;
};

extern const struct option selection_options[];

int set_full_commands(void *settings, const char *value, struct error *err);

#define FULL_COMMANDS_HELP "keep command lines as the capture has them"
#define FULL_COMMANDS_OPTION OPTION(0, "full-commands", NULL, FULL_COMMANDS_HELP, set_full_commands)

/* A zeroed one is empty. */
struct selected_capture {
	struct capture_reader *reader;
	struct timeline *timeline;
	struct selection selection;
};

/* Reads the files and applies the settings' filter. Free it either way. After a failure, `reader`
 * is NULL if a file was to blame, which the error then names. */
int selected_capture_load(struct selected_capture *capture, const char *const *paths, size_t count,
			  const struct selection_settings *settings, const struct warner *warner,
			  struct error *err);
void selected_capture_free(struct selected_capture *capture);

/* As run_on_captures(), but also loads the timeline and applies the settings' filter. */
int run_on_selection(const struct command *command, char **words, void *settings,
		     int (*check)(void *settings, struct error *err),
		     int (*use)(const struct reading *reading, const struct selection *selection,
				const void *settings));
