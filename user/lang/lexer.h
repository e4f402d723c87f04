/* Text to tokens. */
#pragma once

#include "lang/compiler.h"

enum token_kind {
	TOKEN_END,
	/* Keywords, $variables and @operators too. */
	TOKEN_NAME,
	TOKEN_OPERATOR,
	TOKEN_NUMBER,
	TOKEN_STRING,
	/* $1, @1, $# or @#; the preprocessor replaces them. */
	TOKEN_ARGUMENT,
	TOKEN_EMBEDDED_C,
};

struct token {
	struct position position;
	enum token_kind kind;
	/* Nothing separates it from the token before, as in `sys_*`. */
	bool is_joined;
	/* A string's value, or any other token's spelling. */
	const char *text;
	union {
		struct symbol *symbol;
		int64_t number;
	};
};

struct tokens {
	struct token *items;
	size_t count;
	size_t capacity;
};

/* The last token is TOKEN_END. */
struct tokens lex_source(struct compiler *compiler, const struct script_source *source);

/* For text that is in no file: every token is said to be at `position`. */
struct tokens lex_text(struct compiler *compiler, const char *text, struct position position);

/* Fails once the script has grown past MAX_TOKENS. */
void tokens_push(struct compiler *compiler, struct tokens *tokens, struct token token);

/* Whether it is this name or operator. */
static inline bool token_is(const struct token *token, const char *text)
{
	return (token->kind == TOKEN_NAME || token->kind == TOKEN_OPERATOR) &&
	       *token->text == *text && !strcmp(token->text, text);
}

/* "expected ..., but found ...". */
__attribute__((noreturn)) void token_fail_expected(struct compiler *compiler,
						   const struct token *token, const char *expected);
