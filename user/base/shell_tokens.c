#include "base/shell_tokens.h"

#include <ctype.h>

#include "base/text.h"

#define SEPARATORS "|&;()`\n"

static size_t redirection_length(const char *text)
{
	const char *arrow = isdigit((uint8_t)*text) ? text + 1 : text;
	const char *end = arrow + strspn(arrow, "<>");

	if (end == arrow)
		return 0;
	if (*end == '&' && isdigit((uint8_t)end[1]))
		end += 2;
	return end - text;
}

static const char *take_word(struct buffer *value, const char *next, const char *delimiters)
{
	for (char quote = 0; *next && (quote || !strchr(delimiters, *next)); next++) {
		if (*next == quote) {
			quote = 0;
		} else if (!quote && (*next == '\'' || *next == '"')) {
			quote = *next;
		} else if (*next == '\\' && next[1] && quote != '\'' &&
			   (!quote || strchr("$`\"\\\n", next[1]))) {
			if (*++next != '\n')
				vector_push(value, *next);
		} else {
			vector_push(value, *next);
		}
	}
	return next;
}

bool shell_token_next(struct shell_token *token)
{
	const char *next = token->end;
	size_t length;

	token->gap = next;
	while (text_starts_with(next, "\\\n") ||
	       (isspace((uint8_t)*next) && (*next != '\n' || !token->in_script)))
		next += *next == '\\' ? 2 : 1;
	token->start = next;
	token->value.count = 0;
	if (token->in_script && (length = redirection_length(next))) {
		token->kind = SHELL_REDIRECTION;
	} else if (token->in_script && (length = strspn(next, SEPARATORS))) {
		token->kind = SHELL_SEPARATOR;
	} else {
		token->kind = SHELL_WORD;
		token->end = take_word(&token->value, next,
				       token->in_script ? " \t\r<>" SEPARATORS : " \t\r\n");
		return *next;
	}
	buffer_append(&token->value, next, length);
	token->end = next + length;
	return true;
}

bool shell_is_assignment(const char *word)
{
	const char *name_end = word;

	while (isalnum((uint8_t)*name_end) || *name_end == '_')
		name_end++;
	return name_end > word && *name_end == '=';
}

bool shell_takes_script(const char *program, const char *option)
{
	return text_is_among(text_base_name(program), "sh bash dash ash zsh ksh") &&
	       text_is_among(option, "-c -[a-z]c -[a-z][a-z]c -[a-z][a-z][a-z]c -c[a-z]");
}
