/* Splits a recorded command line, which may be cut short or be no valid shell at all. */
#pragma once

#include "base/bytes.h"

enum shell_token_kind {
	SHELL_WORD,
	/* Ends a simple command: | && ; ( and the like. */
	SHELL_SEPARATOR,
	SHELL_REDIRECTION,
};

enum {
	/* Commands inside the words of commands, as in ssh HOST 'sh -c ...'. */
	SHELL_MAX_NESTING = 4,
};

/* To start, zero it and point `end` at the text. Free `value` afterwards. */
struct shell_token {
	/* Otherwise the text is a process's arguments or title, and has no operators. */
	bool in_script;
	enum shell_token_kind kind;
	/* Where the blanks before it start, and where it starts and ends as written. */
	const char *gap;
	const char *start;
	const char *end;
	/* Without quotes. */
	struct buffer value;
};

/* Moves on to the next token, or returns false at the end. */
bool shell_token_next(struct shell_token *token);

bool shell_is_assignment(const char *word);

/* Whether `option` makes `program` run the next word as a script, as -c does for sh. */
bool shell_takes_script(const char *program, const char *option);
