/* The words of a command to launch. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct command_words {
	/* Ends with NULL, as execvp wants it. */
	VECTOR(char *) words;
	/* The words are sh, -c and the text, which needs more than quote removal. */
	bool through_shell;
};

/* Splits text by shell quoting rules. Fails on an unclosed quote, or if there is no word. */
int command_words_split(struct command_words *command, const char *text, struct error *err);

void command_words_copy(struct command_words *command, char *const *words, size_t count);

/* As the user would type it. The caller frees it. */
char *command_words_text(const struct command_words *command);

void command_words_free(struct command_words *command);
