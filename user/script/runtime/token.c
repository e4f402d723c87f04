#include "script/runtime/token.h"

#include <ctype.h>
#include <inttypes.h>

void token_append_head(struct tokens *tokens, struct buffer *out, const struct builtin *builtin)
{
	size_t index = 0;

	while (index < tokens->builtins.count && tokens->builtins.items[index] != builtin)
		index++;
	if (index == tokens->builtins.count)
		vector_push(&tokens->builtins, builtin);
	buffer_printf(out, TOKEN_OPEN "%c", (int)(TOKEN_FIRST_LETTER + index));
}

void token_append(struct tokens *tokens, struct buffer *out, const struct builtin *builtin,
		  const struct ir_constant *arguments)
{
	token_append_head(tokens, out, builtin);
	for (size_t i = 0; builtin->primitive.parameters[i]; i++)
		buffer_printf(out, "%s%" PRIx64, i ? TOKEN_SEPARATOR : "", arguments[i].number);
	buffer_printf(out, TOKEN_CLOSE);
}

/* Returns what follows the token, or NULL if `text` only starts like one. */
static const char *expand_one(const struct tokens *tokens, struct buffer *out, const char *text)
{
	struct ir_constant arguments[TOKEN_MAX_ARGUMENTS] = { 0 };
	struct builtin_call call = { .context = tokens->context, .arguments = arguments };
	size_t index = (uint8_t)text[TOKEN_HEAD_BYTES - 1] - (size_t)TOKEN_FIRST_LETTER;

	if (index >= tokens->builtins.count)
		return NULL;
	call.builtin = tokens->builtins.items[index];
	text += TOKEN_HEAD_BYTES;
	for (size_t i = 0; call.builtin->primitive.parameters[i]; i++) {
		char *end;

		if ((i && *text++ != TOKEN_SEPARATOR[0]) || !isxdigit((uint8_t)*text))
			return NULL;
		arguments[i].number = (int64_t)strtoull(text, &end, 16);
		text = end;
	}
	if (*text != TOKEN_CLOSE[0])
		return NULL;
	call.builtin->interpret(&call);
	buffer_append(out, call.text.items, call.text.count);
	buffer_free(&call.text);
	return text + 1;
}

void token_expand(const struct tokens *tokens, struct buffer *out, const char *text)
{
	for (const char *token; (token = strstr(text, TOKEN_OPEN));) {
		buffer_append(out, text, token - text);
		text = expand_one(tokens, out, token);
		if (!text) {
			buffer_append(out, token, 1);
			text = token + 1;
		}
	}
	buffer_append(out, text, strlen(text));
}
