/* A command of the program: one table of options drives its parsing, its help, its completion and
 * its part of the man page. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "base/vector.h"

enum {
	EXIT_USAGE = 2,
	DEFAULT_RATE_HZ = 999,
};

#define DEFAULT_CAPTURE_PATH "bpfprof.data"

struct option {
	/* Either may be missing: 0, or NULL. */
	char letter;
	const char *name;
	/* NULL if it takes none, and as "[=DIR]" if only an attached one counts. completion.c
	 * chooses by it what to offer. */
	const char *value_name;
	const char *help;
	/* If NULL, the option sets the bool at `flag_offset` in the settings. */
	int (*apply)(void *settings, const char *value, struct error *err);
	size_t flag_offset;
};

#define OPTION(letter, name, value_name, help, apply)    \
	{                                                \
		letter, name, value_name, help, apply, 0 \
	}
#define FLAG_OPTION(letter, name, help, type, member)                  \
	{                                                              \
		letter, name, NULL, help, NULL, offsetof(type, member) \
	}

/* Options that several commands share are a group of their own. */
struct option_group {
	const char *title;
	/* Ends with a row without `help`. */
	const struct option *options;
};

struct command {
	const char *name;
	const char *arguments;
	const char *purpose;
	/* Ends with a group without options. */
	const struct option_group *groups;
	/* Prints the rest of its help. May be NULL. */
	void (*print_more_help)(FILE *out);
	/* Set if it takes no operands: explains the first, before a later word is blamed. */
	int (*refuse_operand)(const char *word, struct error *err);
	/* Set if its captures follow another operand. That is NULL if it is missing. */
	int (*take_first_operand)(void *settings, const char *word, struct error *err);
	/* Takes the words after its name, and returns the exit status. */
	int (*run)(char **words);
};

extern const struct command record_command;
extern const struct command report_command;
extern const struct command export_command;
extern const struct command info_command;
extern const struct command dump_command;
extern const struct command check_command;
extern const struct command run_command;
extern const struct command view_command;
extern const struct command annotate_command;
extern const struct command diff_command;
extern const struct command symbolize_command;
extern const struct command top_command;
extern const struct command replay_command;

struct operands {
	VECTOR(const char *) words;
	/* What followed "--", up to a NULL; NULL if there was no "--". */
	char **after_dashes;
};

/* Applies the options to `settings`. Returns false, with the status to exit with, if the command
 * should not run: after a usage error, or after --help. Free the operands either way. */
bool command_parse(const struct command *command, char **words, void *settings,
		   struct operands *operands, int *exit_status);

/* Moves what followed "--" to the words, for a command whose operands are files. */
void operands_join(struct operands *operands);

void operands_free(struct operands *operands);

/* The option in `word` that takes a value, or NULL. `attached` is set to its value if that is in
 * the same word, and otherwise to NULL. */
const struct option *command_valued_option(const struct command *command, const char *word,
					   const char **attached);

void command_print_options(const struct command *command, FILE *out);

/* Returns the exit status. */
int command_print_help(const struct command *command);

/* Prints the error and how to get help, and returns EXIT_USAGE. */
int command_usage_error(const struct command *command, const struct error *err);
