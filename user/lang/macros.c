/* A macro's arguments are expanded where it is used, and its body then sees them as @name. */
#include "lang/library.h"
#include "lang/preprocessor.h"

struct macro {
	struct macro *older;
	struct position position;
	VECTOR(const char *) parameters;
	const struct token *body;
	const struct token *body_end;
	bool is_expanding;
};

struct expansion {
	/* NULL outside any macro. */
	const struct macro *macro;
	VECTOR(struct tokens) arguments;
	/* The script's use of a library macro, whose position replaces those inside the macro. */
	const struct position *use;
};

static void expand(struct compiler *compiler, const struct token *next, const struct token *end,
		   const struct expansion *expansion, struct tokens *out);

const struct token *find_closer(struct compiler *compiler, const struct token *opener,
				const struct token *from, const struct token *end, bool or_else)
{
	size_t depth = 0;

	for (; from < end; from++) {
		if (!depth && (token_is(from, "%)") || (or_else && token_is(from, "%:"))))
			return from;
		depth += token_is(from, "%(");
		depth -= token_is(from, "%)");
		compiler_check_depth(compiler, from->position, depth);
	}
	compiler_fail(compiler, opener->position, "this %%( is never closed by %%)");
}

static const char *macro_name(struct compiler *compiler, const struct token *token)
{
	if (token->kind != TOKEN_NAME || strchr("@$", *token->text))
		token_fail_expected(compiler, token, "a name without @");
	return compiler_format(compiler, "@%s", token->text);
}

/* definition: "@define" NAME ["(" NAME {"," NAME} ")"] "%(" tokens "%)" */
static const struct token *define(struct compiler *compiler, const struct token *next,
				  const struct token *end)
{
	struct macro *macro = NEW(&compiler->scratch, struct macro);
	struct symbol *symbol = compiler_named(compiler, macro_name(compiler, next));
	const struct token *closer;

	macro->position = next++->position;
	compiler_count_definition(compiler, DEFINES_MACRO, macro->position);
	for (const struct macro *other = symbol->macros; other; other = other->older)
		if (other->position.source == macro->position.source)
			compiler_fail(compiler, macro->position, "macro %s is defined twice",
				      symbol->name);
	if (token_is(next, "(") && token_is(next + 1, ")")) {
		next += 2;
	} else if (token_is(next, "(")) {
		do
			list_push(&compiler->scratch, &macro->parameters,
				  macro_name(compiler, ++next));
		while (token_is(++next, ","));
		if (!token_is(next++, ")"))
			token_fail_expected(compiler, next - 1, "',' or ')'");
	}
	if (macro->parameters.count > MAX_PARAMETERS)
		compiler_fail(compiler, macro->position, "a macro can have at most %d parameters",
			      MAX_PARAMETERS);
	if (!token_is(next, "%("))
		token_fail_expected(compiler, next, "'%('");
	closer = find_closer(compiler, next, next + 1, end, false);
	/* With the `%)`, since the expansion looks a token ahead. */
	macro->body = (const struct token *)arena_copy(&compiler->scratch, next + 1,
						       (closer - next) * sizeof(*next));
	macro->body_end = macro->body + (closer - next - 1);
	macro->older = symbol->macros;
	symbol->macros = macro;
	return closer + 1;
}

static struct macro *find_macro(struct compiler *compiler, const struct token *name)
{
	struct macro *from_library = NULL;

	library_search(compiler, name->symbol, DEFINES_MACRO);
	for (struct macro *macro = name->symbol->macros; macro; macro = macro->older) {
		if (macro->position.source == name->position.source)
			return macro;
		if (macro->position.source->is_library)
			from_library = macro;
	}
	return from_library;
}

static const struct token *argument_end(struct compiler *compiler, const struct token *name,
					const struct token *next, const struct token *end)
{
	long depth = 0;

	for (; next < end; next++) {
		if (!depth && (token_is(next, ",") || token_is(next, ")")))
			return next;
		depth += token_is(next, "(") || token_is(next, "[") || token_is(next, "{");
		depth -= token_is(next, ")") || token_is(next, "]") || token_is(next, "}");
		compiler_check_depth(compiler, next->position, MAX(depth, 0));
	}
	compiler_fail(compiler, name->position, "the arguments of %s are never closed by ')'",
		      name->text);
}

/* use: @NAME ["(" tokens {"," tokens} ")"] */
static const struct token *use(struct compiler *compiler, struct macro *macro,
			       const struct token *name, const struct token *end,
			       const struct expansion *outer, struct tokens *out)
{
	struct expansion inner = { .macro = macro, .use = outer->use };
	const struct token *next = name + 1;

	if (macro->position.source->is_library && !name->position.source->is_library)
		inner.use = &name->position;
	if (!macro->parameters.count && token_is(next, "(") && token_is(next + 1, ")")) {
		next += 2;
	} else if (macro->parameters.count && token_is(next, "(")) {
		while (!token_is(next++, ")")) {
			const struct token *stop = argument_end(compiler, name, next, end);
			struct tokens argument = { 0 };

			expand(compiler, next, stop, outer, &argument);
			list_push(&compiler->scratch, &inner.arguments, argument);
			next = stop;
		}
	}
	if (inner.arguments.count != macro->parameters.count)
		compiler_fail(compiler, name->position, "macro %s takes %zu arguments, not %zu",
			      name->text, macro->parameters.count, inner.arguments.count);
	if (macro->is_expanding)
		compiler_fail(compiler, name->position, "macro %s uses itself", name->text);
	macro->is_expanding = true;
	expand(compiler, macro->body, macro->body_end, &inner, out);
	macro->is_expanding = false;
	return next;
}

static const struct tokens *find_argument(const struct expansion *expansion, const char *name)
{
	for (size_t index = 0; index < expansion->arguments.count; index++)
		if (!strcmp(expansion->macro->parameters.items[index], name))
			return &expansion->arguments.items[index];
	return NULL;
}

static void expand(struct compiler *compiler, const struct token *next, const struct token *end,
		   const struct expansion *expansion, struct tokens *out)
{
	compiler_descend(compiler, next->position);
	while (next < end) {
		bool has_at = next->kind == TOKEN_NAME && *next->text == '@';
		const struct tokens *argument =
			has_at ? find_argument(expansion, next->text) : NULL;
		struct macro *macro = has_at && !argument ? find_macro(compiler, next) : NULL;
		struct token token = *next;

		if (argument) {
			vector_for_each(pasted, argument)
				tokens_push(compiler, out, *pasted);
			next++;
		} else if (macro) {
			/* Count a token, since a macro with an empty body costs time too. */
			tokens_push(compiler, out, token);
			out->count--;
			next = use(compiler, macro, next, end, expansion, out);
		} else if (token_is(next, "@define")) {
			next = define(compiler, next + 1, end);
		} else {
			if (expansion->use)
				token.position = *expansion->use;
			tokens_push(compiler, out, token);
			next++;
		}
	}
	compiler_ascend(compiler);
}

struct tokens expand_macros(struct compiler *compiler, struct tokens tokens)
{
	struct tokens out = { 0 };

	expand(compiler, tokens.items, tokens.items + tokens.count, &(struct expansion){ 0 }, &out);
	return out;
}
