#include "lang/compiler.h"

void *list_grown(struct arena *arena, void *items, size_t count, size_t *capacity, size_t item_size)
{
	void *larger;

	if (items && count < *capacity)
		return items;
	*capacity = MAX(2, 2 * count);
	larger = arena_allocate(arena, *capacity * item_size);
	return items ? memcpy(larger, items, count * item_size) : larger;
}

static char *format_kept(struct compiler *compiler, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static char *format_kept(struct compiler *compiler, const char *format, va_list arguments)
{
	AUTO_FREE char *text = must_vformat(format, arguments);

	return arena_copy_text(&compiler->program->arena, text);
}

void compiler_fail(struct compiler *compiler, struct position position, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	diagnostic_set(compiler->err, position, "%s", format_kept(compiler, format, arguments));
	va_end(arguments);
	longjmp(compiler->failed, 1);
}

bool compiler_would_warn(const struct compiler *compiler, struct position position)
{
	return !position.source->is_library && compiler->warning_count <= MAX_WARNINGS &&
	       !hash_map_get(&compiler->seen,
			     hash_bytes(&position.offset, sizeof(position.offset), 0));
}

void compiler_warn(struct compiler *compiler, struct position position, const char *format, ...)
{
	struct error warning;
	va_list arguments;

	if (!compiler_would_warn(compiler, position))
		return;
	compiler_is_first(compiler, &position.offset, sizeof(position.offset), 0);
	va_start(arguments, format);
	diagnostic_set(&warning, position, "%s", format_kept(compiler, format, arguments));
	va_end(arguments);
	warnf(&compiler->request->warner, "%s",
	      compiler->warning_count++ < MAX_WARNINGS ? warning.message : NO_MORE_WARNINGS);
}

char *compiler_format(struct compiler *compiler, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = format_kept(compiler, format, arguments);
	va_end(arguments);
	return text;
}

char *compiler_keep(struct compiler *compiler, struct buffer *text)
{
	char *kept = arena_copy(&compiler->program->arena, text->items, text->count);

	vector_free(text);
	return kept;
}

const char *compiler_suggestion(struct compiler *compiler, const struct nearest *nearest)
{
	struct error advice = { 0 };

	nearest_suggest(nearest, &advice);
	return compiler_format(compiler, "%s", advice.message);
}

bool compiler_is_first(struct compiler *compiler, const void *key, size_t length, uint64_t seed)
{
	uint64_t hash = hash_bytes(key, length, seed);

	if (hash_map_get(&compiler->seen, hash))
		return false;
	hash_map_set(&compiler->seen, hash, 1);
	return true;
}

void compiler_count_definition(struct compiler *compiler, enum definition_kind kind,
			       struct position position)
{
	static const char *const names[DEFINITION_KIND_COUNT] = {
		[DEFINES_MACRO] = "macros",
		[DEFINES_FUNCTION] = "functions",
		[DEFINES_GLOBAL] = "globals",
		[DEFINES_ALIAS] = "probes and aliases",
	};

	if (!position.source->is_library && ++compiler->definition_counts[kind] > MAX_DEFINITIONS)
		compiler_fail(compiler, position, "the script is too large: the limit is %d %s",
			      MAX_DEFINITIONS, names[kind]);
}

void compiler_count_text(struct compiler *compiler, struct position position, size_t bytes)
{
	compiler->text_bytes += bytes;
	if (compiler->text_bytes > (size_t)MAX_TEXT_MIB << 20)
		compiler_fail(
			compiler, position,
			"the script is too large: the limit is %d MiB of text, once macros and probe points are expanded",
			MAX_TEXT_MIB);
}

void compiler_check_depth(struct compiler *compiler, struct position position, size_t levels)
{
	compiler->max_depth = MAX(compiler->max_depth, compiler->depth + levels);
	/* One nesting level of a script takes up to two levels of a stage's recursion. */
	if (compiler->depth + levels > (size_t)2 * MAX_NESTING)
		compiler_fail(compiler, position, "nested too deeply: the limit is %d levels",
			      MAX_NESTING);
}

void compiler_descend(struct compiler *compiler, struct position position)
{
	compiler_check_depth(compiler, position, 1);
	compiler->depth++;
}

void compiler_ascend(struct compiler *compiler)
{
	compiler->depth--;
}

struct symbol *compiler_symbol(struct compiler *compiler, const char *name, size_t length)
{
	uint64_t hash = hash_bytes(name, length, 0);
	struct symbol *first = hash_map_get_pointer(&compiler->symbols, hash);
	struct symbol *symbol;

	for (symbol = first; symbol; symbol = symbol->same_hash)
		if (!strncmp(symbol->name, name, length) && !symbol->name[length])
			return symbol;
	symbol = NEW(&compiler->scratch, struct symbol);
	symbol->name = arena_copy(&compiler->program->arena, name, length);
	symbol->same_hash = first;
	hash_map_set_pointer(&compiler->symbols, hash, symbol);
	list_push(&compiler->scratch, &compiler->all_symbols, symbol);
	return symbol;
}
