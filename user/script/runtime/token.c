#include "script/runtime/token.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "script/runtime/format.h"

#define CUT_TOKEN "[cut: MAXSTRINGLEN]"

struct open_field {
	size_t start;
	struct ir_constant arguments[FIELD_TOKEN_ARGUMENTS];
};

struct expansion {
	const struct tokens *tokens;
	struct buffer *out;
	VECTOR(struct open_field) fields;
};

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

/* Returns what follows the token, or NULL if it is not whole. */
static const char *take_arguments(const char *text, size_t count, struct ir_constant *arguments)
{
	text += TOKEN_HEAD_BYTES;
	for (size_t i = 0; i < count; i++) {
		char *end;

		if ((i && *text++ != TOKEN_SEPARATOR[0]) || !isxdigit((uint8_t)*text))
			return NULL;
		arguments[i].number = (int64_t)strtoull(text, &end, 16);
		text = end;
	}
	return *text == TOKEN_CLOSE[0] ? text + 1 : NULL;
}

static void close_field(struct expansion *expansion)
{
	const struct open_field *field = &expansion->fields.items[--expansion->fields.count];

	format_text_field(expansion->out, field->start, field->arguments[0].number,
			  field->arguments[1].number, field->arguments[2].number);
}

/* Returns what follows the token, or NULL if `text` only starts like one. */
static const char *expand_one(struct expansion *expansion, const char *text)
{
	const struct tokens *tokens = expansion->tokens;
	struct ir_constant arguments[TOKEN_MAX_ARGUMENTS] = { 0 };
	struct builtin_call call = { .context = tokens->context, .arguments = arguments };
	size_t index = (uint8_t)text[TOKEN_HEAD_BYTES - 1] - (size_t)TOKEN_FIRST_LETTER;
	struct open_field field = { .start = expansion->out->count };

	if (text_starts_with(text, FIELD_TOKEN_END) && expansion->fields.count) {
		close_field(expansion);
		return text + TOKEN_HEAD_BYTES;
	}
	if (text_starts_with(text, FIELD_TOKEN_OPEN)) {
		text = take_arguments(text, FIELD_TOKEN_ARGUMENTS, field.arguments);
		if (text)
			vector_push(&expansion->fields, field);
		return text;
	}
	if (index >= tokens->builtins.count)
		return NULL;
	call.builtin = tokens->builtins.items[index];
	text = take_arguments(text, strlen(call.builtin->primitive.parameters), arguments);
	if (text)
		call.builtin->interpret(&call);
	buffer_append(expansion->out, call.text.items, call.text.count);
	buffer_free(&call.text);
	return text;
}

static bool is_cut_short(const struct tokens *tokens, const char *token)
{
	const char *rest = token + strlen(TOKEN_OPEN);

	return tokens->builtins.count && !rest[strspn(rest, "(0123456789abcdef" TOKEN_SEPARATOR)];
}

void token_expand(const struct tokens *tokens, struct buffer *out, const char *text)
{
	struct expansion expansion = { tokens, out, { 0 } };

	for (const char *token; (token = strstr(text, TOKEN_OPEN));) {
		buffer_append(out, text, token - text);
		text = expand_one(&expansion, token);
		if (!text && is_cut_short(tokens, token)) {
			text = CUT_TOKEN;
		} else if (!text) {
			buffer_append(out, token, 1);
			text = token + 1;
		}
	}
	buffer_append(out, text, strlen(text));
	while (expansion.fields.count)
		close_field(&expansion);
	vector_free(&expansion.fields);
}
