#include "lang/library.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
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

static bool is_in_name(char character)
{
	return isalnum((uint8_t)character) || character == '_';
}

static bool has_word(const struct script_source *source, const char *word)
{
	const char *end = source->text + source->length;
	const char *next = source->text;
	size_t length = strlen(word);

	while ((next = memmem(next, end - next, word, length))) {
		next += length;
		if (next < end && !is_in_name(*next))
			return true;
	}
	return false;
}

/* A user's file may indent a definition, and declare several globals in one line. */
static bool has_loose_definition(const struct script_source *source, const char *keyword,
				 const char *name, bool is_list)
{
	for (const char *line = source->text; *line; line += strcspn(line, "\r\n")) {
		line += strspn(line, " \t\r\n");
		if (!text_starts_with(line, keyword) || is_in_name(line[strlen(keyword)]))
			continue;
		line += strlen(keyword);
		do {
			line += strspn(line, ", \t\r\n");
			if (text_starts_with(line, name) && !is_in_name(line[strlen(name)]))
				return true;
			line += strcspn(line, ",\r\n");
		} while (is_list && *line == ',');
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
	const char *name = symbol->name + (kind == DEFINES_MACRO);
	char definition[NEAREST_NAME_BYTES];

	if (symbol->searched & 1U << kind)
		return;
	symbol->searched |= 1U << kind;
	snprintf(definition, sizeof(definition), "\n%s %s", keywords[kind], name);
	for (size_t index = 0; index < compiler->request->library_count; index++) {
		const struct script_source *source = &compiler->request->library[index];

		if (!compiler->is_library_loaded[index] &&
		    (source->is_included ? has_loose_definition(source, keywords[kind], name,
								kind == DEFINES_GLOBAL)
					 : has_word(source, definition)))
			load(compiler, index);
	}
}

void library_load_all(struct compiler *compiler)
{
	for (size_t index = 0; index < compiler->request->library_count; index++)
		load(compiler, index);
}
