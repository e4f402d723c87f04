/* Text that only user space can make, such as a date or a stack's names, travels as a token: the
 * builtin's letter and its arguments in hexadecimal, between bytes that UTF-8 never has. */
#pragma once

#include "script/runtime/builtin.h"

#define TOKEN_OPEN "\xff\xfe"
#define TOKEN_CLOSE "\xfd"
#define TOKEN_SEPARATOR ","

/* When an event handler gives such text a width or a precision, these go around it. The first is
 * followed by the field's style, width and precision, and is closed like any token. */
#define FIELD_TOKEN_OPEN TOKEN_OPEN "("
#define FIELD_TOKEN_END TOKEN_OPEN ")"

enum {
	TOKEN_FIRST_LETTER = '0',
	/* The opening and the letter. */
	TOKEN_HEAD_BYTES = 3,
	TOKEN_MAX_ARGUMENTS = 5,
	FIELD_TOKEN_ARGUMENTS = 3,
};

struct tokens {
	/* For the builtins. */
	void *context;
	VECTOR(const struct builtin *) builtins;
};

static inline uint32_t token_max_length(uint32_t argument_count)
{
	return TOKEN_HEAD_BYTES + 17 * argument_count + 1;
}

/* Appends the opening and the builtin's letter. */
void token_append_head(struct tokens *tokens, struct buffer *out, const struct builtin *builtin);

void token_append(struct tokens *tokens, struct buffer *out, const struct builtin *builtin,
		  const struct ir_constant *arguments);

/* Appends `text`, with what each token stands for in its place. */
void token_expand(const struct tokens *tokens, struct buffer *out, const char *text);

static inline bool token_is_in(const char *text)
{
	return strchr(text, TOKEN_OPEN[0]);
}
