#include "lang/lexer.h"

#include <ctype.h>
#include <errno.h>

struct lexer {
	struct compiler *compiler;
	const char *start;
	const char *next;
	const char *end;
	struct position origin;
	bool is_in_file;
};

/* Longest first. */
static const char *const long_operators[] = {
	">>>=", "<<<", ">>>", "<<=", ">>=", "==", "!=", "<=", ">=", "=~", "!~",
	"&&",   "||",  "++",  "--",  "->",  "<<", ">>", "+=", "-=", "*=", "/=",
	"%=",   "&=",  "|=",  "^=",  ".=",  "%(", "%?", "%:", "%)",
};

static struct position position_at(const struct lexer *lexer, const char *at)
{
	struct position position = lexer->origin;

	if (lexer->is_in_file)
		position.offset = at - lexer->start;
	return position;
}

static int peek(const struct lexer *lexer, size_t ahead)
{
	return (size_t)(lexer->end - lexer->next) > ahead ? (uint8_t)lexer->next[ahead] : -1;
}

static bool looks_at(const struct lexer *lexer, const char *text)
{
	size_t length = 0;

	while (text[length] && peek(lexer, length) == (uint8_t)text[length])
		length++;
	return !text[length];
}

static void skip_past(struct lexer *lexer, const char *closer, const char *what)
{
	const char *found = memmem(lexer->next + 2, lexer->end - lexer->next - 2, closer, 2);

	if (!found)
		compiler_fail(lexer->compiler, position_at(lexer, lexer->next),
			      "this %s is never closed by %s", what, closer);
	lexer->next = found + 2;
}

static void skip_space(struct lexer *lexer)
{
	for (;;) {
		if (isspace(peek(lexer, 0))) {
			lexer->next++;
		} else if (looks_at(lexer, "#") || looks_at(lexer, "//")) {
			while (peek(lexer, 0) != -1 && peek(lexer, 0) != '\n' &&
			       peek(lexer, 0) != '\r')
				lexer->next++;
		} else if (looks_at(lexer, "/*")) {
			skip_past(lexer, "*/", "comment");
		} else {
			return;
		}
	}
}

static bool is_name_character(int character)
{
	return isalnum(character) || character == '_' || character == '$';
}

static void take_spelling(struct lexer *lexer, struct token *token, size_t length)
{
	token->symbol = compiler_symbol(lexer->compiler, lexer->next, length);
	token->text = token->symbol->name;
	lexer->next += length;
}

static void lex_word(struct lexer *lexer, struct token *token)
{
	size_t length = 1;

	while (is_name_character(peek(lexer, length)))
		length++;
	take_spelling(lexer, token, length);
}

static void lex_number(struct lexer *lexer, struct token *token)
{
	char *end;

	lex_word(lexer, token);
	errno = 0;
	token->number = (int64_t)strtoull(token->text, &end, 0);
	if (*end)
		compiler_fail(lexer->compiler, token->position, "%s is not a number", token->text);
	if (errno)
		compiler_fail(lexer->compiler, token->position, "%s does not fit in 64 bits",
			      token->text);
}

static void lex_argument(struct lexer *lexer, struct token *token)
{
	size_t length = 2;

	while (peek(lexer, 1) != '#' && isdigit(peek(lexer, length)))
		length++;
	take_spelling(lexer, token, length);
}

static char lex_digits(struct lexer *lexer, int base, size_t max)
{
	char digits[4] = { 0 };
	char *end;
	long value;

	memcpy(digits, lexer->next, MIN(max, (size_t)(lexer->end - lexer->next)));
	value = strtol(digits, &end, base);
	lexer->next += end - digits;
	return (char)value;
}

/* After the backslash. */
static char lex_escape(struct lexer *lexer)
{
	static const char letters[] = "abfnrtv";
	static const char values[] = "\a\b\f\n\r\t\v";
	int letter = peek(lexer, 0);
	const char *known = letter > 0 ? strchr(letters, letter) : NULL;

	if (letter >= '0' && letter <= '7')
		return lex_digits(lexer, 8, 3);
	lexer->next++;
	if (letter == 'x' && isxdigit(peek(lexer, 0)))
		return lex_digits(lexer, 16, 2);
	return (char)(known ? values[known - letters] : letter);
}

static size_t string_length(const struct lexer *lexer, struct position position)
{
	for (size_t length = 0;; length++) {
		int character = peek(lexer, length);

		if (character == '"')
			return length;
		if (character == -1 || character == '\n')
			compiler_fail(lexer->compiler, position, "this string is never closed");
		if (character == '\\')
			length += peek(lexer, length + 1) == '\r' ? 2 : 1;
	}
}

static void lex_string(struct lexer *lexer, struct token *token)
{
	const char *end;
	char *out;

	lexer->next++;
	end = lexer->next + string_length(lexer, token->position);
	out = arena_allocate(&lexer->compiler->program->arena, end - lexer->next + 1);
	token->text = out;
	while (lexer->next < end) {
		if (looks_at(lexer, "\\\n"))
			lexer->next += 2;
		else if (looks_at(lexer, "\\\r\n"))
			lexer->next += 3;
		else if (*lexer->next++ == '\\')
			*out++ = lex_escape(lexer);
		else
			*out++ = lexer->next[-1];
	}
	lexer->next = end + 1;
}

static void lex_operator(struct lexer *lexer, struct token *token)
{
	int first = peek(lexer, 0);

	if (first == '\'')
		compiler_fail(lexer->compiler, token->position,
			      "strings are written in double quotes");
	if (first <= 0 || !strchr("+-*/%<>=!~&|^?:.,;()[]{}", first))
		compiler_fail(lexer->compiler, token->position,
			      "byte 0x%02x cannot appear outside strings and comments", first);
	for (size_t index = 0; ispunct(peek(lexer, 1)) && index < ARRAY_LENGTH(long_operators);
	     index++) {
		if (looks_at(lexer, long_operators[index])) {
			take_spelling(lexer, token, strlen(long_operators[index]));
			return;
		}
	}
	take_spelling(lexer, token, 1);
}

static struct token lex_token(struct lexer *lexer)
{
	const char *previous_end = lexer->next;
	struct token token = { .text = "" };
	int first;

	skip_space(lexer);
	token.is_joined = lexer->next == previous_end;
	first = peek(lexer, 0);
	token.position = position_at(lexer, first == -1 ? previous_end : lexer->next);
	if (first == -1) {
		token.kind = TOKEN_END;
	} else if ((first == '$' || first == '@') &&
		   (isdigit(peek(lexer, 1)) || peek(lexer, 1) == '#')) {
		token.kind = TOKEN_ARGUMENT;
		lex_argument(lexer, &token);
	} else if (isdigit(first)) {
		token.kind = TOKEN_NUMBER;
		lex_number(lexer, &token);
	} else if (is_name_character(first) || first == '@') {
		token.kind = TOKEN_NAME;
		lex_word(lexer, &token);
	} else if (first == '"') {
		token.kind = TOKEN_STRING;
		lex_string(lexer, &token);
	} else if (looks_at(lexer, "%{")) {
		token.kind = TOKEN_EMBEDDED_C;
		skip_past(lexer, "%}", "embedded C");
	} else {
		token.kind = TOKEN_OPERATOR;
		lex_operator(lexer, &token);
	}
	return token;
}

static struct tokens lex_all(struct lexer *lexer)
{
	struct tokens tokens = { 0 };

	do
		tokens_push(lexer->compiler, &tokens, lex_token(lexer));
	while (vector_last(&tokens)->kind != TOKEN_END);
	return tokens;
}

struct tokens lex_source(struct compiler *compiler, const struct script_source *source)
{
	const char *text = source->length ? source->text : "";
	struct lexer lexer = { compiler, text, text, text + source->length, { source, 0 }, true };

	if (looks_at(&lexer, "\xff\xfe") || looks_at(&lexer, "\xfe\xff"))
		compiler_fail(compiler, lexer.origin, "the script is in UTF-16; save it as UTF-8");
	if (looks_at(&lexer, "\xef\xbb\xbf"))
		lexer.next += 3;
	return lex_all(&lexer);
}

struct tokens lex_text(struct compiler *compiler, const char *text, struct position position)
{
	struct lexer lexer = { compiler, text, text, text + strlen(text), position, false };

	return lex_all(&lexer);
}

void tokens_push(struct compiler *compiler, struct tokens *tokens, struct token token)
{
	if (++compiler->token_count > MAX_TOKENS)
		compiler_fail(compiler, token.position,
			      "the script is too large: the limit is %d tokens, counting every "
			      "step of macro expansion",
			      MAX_TOKENS);
	compiler_count_text(compiler, token.position, strlen(token.text));
	list_push(&compiler->tokens, tokens, token);
}

void token_fail_expected(struct compiler *compiler, const struct token *token, const char *expected)
{
	const char *found = compiler_format(compiler, "'%s'", token->text);

	if (token->kind == TOKEN_EMBEDDED_C)
		compiler_fail(
			compiler, token->position,
			"embedded C is not supported: scripts run as BPF, without a C compiler\n"
			"  read kernel structures with @cast and -> instead");
	if (token->kind == TOKEN_END)
		found = "the end of the script";
	if (token->kind == TOKEN_STRING)
		found = "a string";
	compiler_fail(compiler, token->position, "expected %s, but found %s", expected, found);
}
