#include "target/command_words.h"

#include <errno.h>

#include "base/shell_tokens.h"
#include "base/text.h"

#define BLANKS " \t"

struct splitter {
	const char *next;
	struct buffer word;
	bool needs_shell;
	char open_quote;
};

static void take_single_quoted(struct splitter *splitter)
{
	size_t length = strcspn(splitter->next, "'");

	buffer_append(&splitter->word, splitter->next, length);
	splitter->next += length;
	if (*splitter->next)
		splitter->next++;
	else
		splitter->open_quote = '\'';
}

static void take_double_quoted(struct splitter *splitter)
{
	for (char letter; (letter = *splitter->next);) {
		splitter->next++;
		if (letter == '"')
			return;
		splitter->needs_shell |= letter == '$' || letter == '`';
		if (letter == '\\' && *splitter->next && strchr("$`\"\\\n", *splitter->next)) {
			letter = *splitter->next++;
			if (letter == '\n')
				continue;
		}
		vector_push(&splitter->word, letter);
	}
	splitter->open_quote = '"';
}

static void take_word(struct splitter *splitter)
{
	splitter->word.count = 0;
	splitter->needs_shell |= *splitter->next == '~' || *splitter->next == '#';
	while (*splitter->next && !strchr(BLANKS, *splitter->next)) {
		char letter = *splitter->next++;

		if (letter == '\'') {
			take_single_quoted(splitter);
		} else if (letter == '"') {
			take_double_quoted(splitter);
		} else if (letter == '\\' && *splitter->next && *splitter->next != '\n') {
			vector_push(&splitter->word, *splitter->next++);
		} else {
			splitter->needs_shell |= strchr("|&;<>()$`*?[\n", letter) != NULL;
			vector_push(&splitter->word, letter);
		}
	}
}

static bool starts_with_shell_word(const char *text)
{
	AUTO_FREE char *word = must_format("%.*s", (int)strcspn(text, BLANKS), text);

	return text_is_among(word, "exec eval exit cd export ulimit umask . : !");
}

int command_words_split(struct command_words *command, const char *text, struct error *err)
{
	struct splitter splitter = { .next = text + strspn(text, BLANKS) };
	char *shell_words[] = { "/bin/sh", "-c", (char *)text };

	splitter.needs_shell =
		shell_is_assignment(splitter.next) || starts_with_shell_word(splitter.next);
	while (*splitter.next && !splitter.needs_shell) {
		take_word(&splitter);
		vector_push(&command->words, must_strdup(buffer_text(&splitter.word)));
		splitter.next += strspn(splitter.next, BLANKS);
	}
	buffer_free(&splitter.word);
	if (splitter.needs_shell) {
		command_words_free(command);
		command_words_copy(command, shell_words, ARRAY_LENGTH(shell_words));
		command->through_shell = true;
		return 0;
	}
	if (splitter.open_quote)
		return error_set(
			err, EINVAL,
			"the command has an unclosed %c quote\n"
			"  close it, or give the words one by one: bpfprof -- COMMAND ARGUMENT...",
			splitter.open_quote);
	if (!command->words.count)
		return error_set(err, EINVAL,
				 "the command is empty\n  give one: bpfprof -c 'make -j2'");
	vector_push(&command->words, NULL);
	return 0;
}

void command_words_copy(struct command_words *command, char *const *words, size_t count)
{
	for (size_t index = 0; index < count; index++)
		vector_push(&command->words, must_strdup(words[index]));
	vector_push(&command->words, NULL);
}

char *command_words_text(const struct command_words *command)
{
	struct buffer text = { 0 };

	if (command->through_shell)
		return must_strdup(command->words.items[2]);
	for (char **word = command->words.items; *word; word++) {
		if (text.count)
			vector_push(&text, ' ');
		text_append_shell_word(&text, *word);
	}
	return buffer_text(&text);
}

void command_words_free(struct command_words *command)
{
	vector_for_each(word, &command->words)
		free(*word);
	vector_free(&command->words);
}
