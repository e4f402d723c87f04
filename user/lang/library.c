#include "lang/library.h"

#include <ctype.h>
#include <stdio.h>

#include "lang/parser.h"

static void load(struct compiler *compiler, size_t index)
{
	size_t depth = compiler->depth;

	if (compiler->is_library_loaded[index])
		return;
	compiler->is_library_loaded[index] = true;
	compiler->depth = 0;
	parse_file(compiler, lex_source(compiler, &compiler->request->library[index]));
	compiler->depth = depth;
}

static bool has_word(const struct source *source, const char *word)
{
	const char *end = source->text + source->length;
	const char *next = source->text;
	size_t length = strlen(word);

	while ((next = memmem(next, end - next, word, length))) {
		next += length;
		if (next < end && !isalnum((uint8_t)*next) && *next != '_')
			return true;
	}
	return false;
}

void library_search(struct compiler *compiler, struct symbol *symbol, enum definition_kind kind)
{
	static const char *const keywords[] = {
		[DEFINES_MACRO] = "@define",
		[DEFINES_FUNCTION] = "function",
		[DEFINES_GLOBAL] = "global",
		[DEFINES_ALIAS] = "probe",
	};
	char definition[NEAREST_NAME_BYTES];

	if (symbol->searched & 1U << kind)
		return;
	symbol->searched |= 1U << kind;
	snprintf(definition, sizeof(definition), "\n%s %s", keywords[kind],
		 symbol->name + (kind == DEFINES_MACRO));
	for (size_t index = 0; index < compiler->request->library_count; index++)
		if (!compiler->is_library_loaded[index] &&
		    has_word(&compiler->request->library[index], definition))
			load(compiler, index);
}

void library_load_all(struct compiler *compiler)
{
	for (size_t index = 0; index < compiler->request->library_count; index++)
		load(compiler, index);
}
