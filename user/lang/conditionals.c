#include <fnmatch.h>

#include "base/text.h"
#include "lang/preprocessor.h"

/* The release of SystemTap whose language this is. */
#define SYSTEMTAP_VERSION "4.8"

struct operand {
	struct ir_constant value;
	enum {
		AS_WRITTEN,
		AS_VERSION,
		AS_PATTERN
	} comparison;
};

static const char *argument_text(struct compiler *compiler, const struct token *token)
{
	const struct compile_request *request = compiler->request;
	unsigned long number = strtoul(token->text + 1, NULL, 10);

	if (token->text[1] == '#')
		return compiler_format(compiler, "%zu", request->argument_count);
	if (!number || number > request->argument_count)
		compiler_fail(compiler, token->position,
			      "the script needs argument %s, but was given %zu\n"
			      "  arguments follow the script on the command line, and count from 1",
			      token->text + 1, request->argument_count);
	return compiler_format(compiler, "%s", request->arguments[number - 1]);
}

static void paste_argument(struct compiler *compiler, struct token token, struct tokens *out)
{
	const char *text = argument_text(compiler, &token);
	struct tokens pasted;

	if (*token.text == '@') {
		token.kind = TOKEN_STRING;
		token.text = text;
		tokens_push(compiler, out, token);
		return;
	}
	pasted = lex_text(compiler, text, token.position);
	pasted.items[0].is_joined = token.is_joined;
	for (size_t index = 0; index + 1 < pasted.count; index++)
		tokens_push(compiler, out, pasted.items[index]);
}

static struct operand named_operand(struct compiler *compiler, const struct token *token)
{
	const struct environment *environment = compiler->environment;
	const char *release = environment->kernel_release;
	const char *name = token->text;

	if (!strcmp(name, "kernel_v")) {
		release = compiler_format(compiler, "%.*s", (int)strcspn(release, "-"), release);
		return (struct operand){ { .string = release }, AS_VERSION };
	}
	if (!strcmp(name, "kernel_vr"))
		return (struct operand){ { .string = release }, AS_VERSION };
	if (!strcmp(name, "systemtap_v"))
		return (struct operand){ { .string = SYSTEMTAP_VERSION }, AS_VERSION };
	if (!strcmp(name, "arch"))
		return (struct operand){ { .string = environment->architecture }, AS_PATTERN };
	if (!strcmp(name, "runtime"))
		return (struct operand){ { .string = "kernel" }, AS_PATTERN };
	if (!strcmp(name, "systemtap_privilege"))
		return (struct operand){ { .string = "stapdev" }, AS_WRITTEN };
	if (!strcmp(name, "guru_mode"))
		return (struct operand){ { .number = 0 }, AS_WRITTEN };
	if (!text_starts_with(name, "CONFIG_"))
		token_fail_expected(
			compiler, token,
			"kernel_v, kernel_vr, arch, CONFIG_*, systemtap_v or a literal");
	return (struct operand){
		{ .string = environment->kernel_config(environment->context, name) }, AS_PATTERN
	};
}

static struct operand read_operand(struct compiler *compiler, const struct token *token)
{
	struct tokens pasted = { 0 };

	if (token->kind == TOKEN_ARGUMENT) {
		paste_argument(compiler, *token, &pasted);
		if (pasted.count == 2 && token_is(pasted.items, "-") &&
		    pasted.items[1].kind == TOKEN_NUMBER)
			return (struct operand){ .value.number = -pasted.items[1].number };
		if (pasted.count != 1)
			compiler_fail(compiler, token->position,
				      "argument %s must be one number or string here", token->text);
		token = pasted.items;
	}
	if (token->kind == TOKEN_NUMBER)
		return (struct operand){ .value.number = token->number };
	if (token->kind == TOKEN_STRING)
		return (struct operand){ .value.string = token->text };
	return named_operand(compiler, token);
}

static int compare_operands(struct compiler *compiler, const struct token *test, bool is_equality)
{
	struct operand left = read_operand(compiler, test);
	struct ir_constant right = read_operand(compiler, test + 2).value;

	if (left.comparison == AS_PATTERN && !right.string)
		left.value = (struct ir_constant){ .number = strtoll(left.value.string, NULL, 0) };
	if (!left.value.string != !right.string)
		compiler_fail(compiler, test[1].position, "this compares a number with a string");
	if (!right.string)
		return COMPARE(left.value.number, right.number);
	if (left.comparison != AS_WRITTEN && is_equality)
		return fnmatch(right.string, left.value.string, 0) != 0;
	if (left.comparison == AS_VERSION)
		return strverscmp(left.value.string, right.string);
	return strcmp(left.value.string, right.string);
}

/* test: operand ("==" | "!=" | "<" | "<=" | ">" | ">=") operand */
static bool holds(struct compiler *compiler, const struct token *test)
{
	static const struct {
		const char *text;
		bool when_less, when_equal, when_greater;
	} relations[] = {
		{ "==", false, true, false }, { "!=", true, false, true },
		{ "<", true, false, false },  { "<=", true, true, false },
		{ ">", false, false, true },  { ">=", false, true, true },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(relations); index++) {
		int order;

		if (!token_is(test + 1, relations[index].text))
			continue;
		order = compare_operands(compiler, test, index < 2);
		if (!order)
			return relations[index].when_equal;
		return order < 0 ? relations[index].when_less : relations[index].when_greater;
	}
	token_fail_expected(compiler, test + 1, "a comparison");
}

/* condition: test {("&&" | "||") test} "%?" */
static bool evaluate(struct compiler *compiler, const struct token **next, const struct token *end)
{
	bool any = false;
	bool all = true;

	for (;;) {
		const struct token *test = *next;

		if (end - test < 4)
			token_fail_expected(compiler, end, "a comparison and '%?'");
		/* Tests that cannot matter may name arguments that were not given. */
		all = all && !any && holds(compiler, test);
		*next += 4;
		if (token_is(test + 3, "%?"))
			return any || all;
		if (token_is(test + 3, "||")) {
			any |= all;
			all = true;
		} else if (!token_is(test + 3, "&&")) {
			token_fail_expected(compiler, test + 3, "'%?', '&&' or '||'");
		}
	}
}

/* conditional: "%(" condition tokens ["%:" tokens] "%)" */
static void resolve(struct compiler *compiler, const struct token *next, const struct token *end,
		    struct tokens *out)
{
	compiler_descend(compiler, next->position);
	for (; next < end; next++) {
		if (token_is(next, "%(")) {
			const struct token *opener = next++;
			const struct token *closer =
				find_closer(compiler, opener, next, end, false);
			bool is_true = evaluate(compiler, &next, closer);
			const struct token *middle = find_closer(compiler, opener, next, end, true);

			if (is_true)
				resolve(compiler, next, middle, out);
			else if (middle < closer)
				resolve(compiler, middle + 1, closer, out);
			next = closer;
		} else if (next->kind == TOKEN_ARGUMENT) {
			paste_argument(compiler, *next, out);
		} else {
			list_push(&compiler->tokens, out, *next);
		}
	}
	compiler_ascend(compiler);
}

struct tokens resolve_conditionals(struct compiler *compiler, struct tokens tokens)
{
	struct tokens out = { 0 };

	/* Most of the library has nothing to resolve, and is spared the copy. */
	vector_for_each(token, &tokens) {
		if (token->kind == TOKEN_ARGUMENT || token_is(token, "%(")) {
			resolve(compiler, tokens.items, tokens.items + tokens.count, &out);
			return out;
		}
	}
	return tokens;
}
