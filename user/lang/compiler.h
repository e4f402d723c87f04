/* What the compiler's stages share. All their memory is in arenas, so the first mistake in a
 * script can end the compilation by a jump straight back to its entry point. */
#pragma once

#include <setjmp.h>

#include "base/hash_map.h"
#include "lang/compile.h"

enum {
	MAX_NESTING = 500,
	MAX_TOKENS = 1000000,
	MAX_NODES = 2000000,
	/* For tokens, formats and the names of points, counting every copy. */
	MAX_TEXT_MIB = 32,
	/* Of each enum definition_kind. */
	MAX_DEFINITIONS = 2000,
	/* Of a function or a macro. */
	MAX_PARAMETERS = 64,
	MAX_LOCALS = 1000,
};

/* vector_push, for a vector whose items are in an arena. */
/* NOLINTBEGIN(bugprone-sizeof-expression): items may well be pointers. */
#define list_push(arena, list, ...)                                                                \
	do {                                                                                       \
		typeof(*(list)->items) pushed_item = (__VA_ARGS__);                                \
		(list)->items = list_grown(arena, (list)->items, (list)->count, &(list)->capacity, \
					   sizeof(pushed_item));                                   \
		(list)->items[(list)->count++] = pushed_item;                                      \
	} while (0)
/* NOLINTEND(bugprone-sizeof-expression) */

void *list_grown(struct arena *arena, void *items, size_t count, size_t *capacity, size_t item_size)
	__attribute__((returns_nonnull));

#define NEW(arena, type) ((type *)arena_allocate(arena, sizeof(type)))

enum definition_kind {
	DEFINES_MACRO,
	DEFINES_FUNCTION,
	DEFINES_GLOBAL,
	/* Or a probe. */
	DEFINES_ALIAS,
	DEFINITION_KIND_COUNT,
};

/* One for each distinct identifier, with everything of that name. */
struct symbol {
	const char *name;
	struct symbol *same_hash;
	struct macro *macros;
	VECTOR(struct function *) functions;
	VECTOR(struct variable *) globals;
	/* Those whose first component this is. */
	VECTOR(struct alias *) aliases;
	/* The kinds of definition that the library has been searched for. */
	unsigned searched;
	/* Equal to the compiler's while the handler being built mentions the name. */
	uint32_t mention;
};

struct compiler {
	const struct compile_request *request;
	const struct environment *environment;
	struct ir_program *program;
	/* For what the program does not keep. */
	struct arena scratch;
	/* For tokens; emptied whenever no file is being parsed. */
	struct arena tokens;
	size_t open_files;
	struct error *err;
	jmp_buf failed;

	struct hash_map symbols;
	VECTOR(struct symbol *) all_symbols;
	bool *is_library_loaded;
	VECTOR(struct probe *) probes;
	VECTOR(struct variable *) globals;
	/* Those whose bodies have been lowered. */
	VECTOR(struct function *) functions;
	VECTOR(struct instance *) instances;
	/* C types' members, by type. */
	struct hash_map members;
	/* Hashes of the warnings and checks that must not be repeated. */
	struct hash_map seen;

	uint32_t mention;
	uint32_t visit;
	size_t token_count;
	size_t node_count;
	size_t text_bytes;
	size_t point_count;
	size_t search_count;
	size_t match_count;
	size_t regex_parts;
	size_t warning_count;
	size_t definition_counts[DEFINITION_KIND_COUNT];
	size_t depth;
	/* The maximum `depth` so far in the function that is being lowered. */
	size_t max_depth;
};

__attribute__((noreturn, format(printf, 3, 4))) void
compiler_fail(struct compiler *compiler, struct position position, const char *format, ...);

/* Never warns about the library, nor twice about one position. */
__attribute__((format(printf, 3, 4))) void
compiler_warn(struct compiler *compiler, struct position position, const char *format, ...);

/* The text lives as long as the program. */
__attribute__((format(printf, 2, 3), returns_nonnull)) char *
compiler_format(struct compiler *compiler, const char *format, ...);

/* Moves a buffer's text to the program's arena. */
char *compiler_keep(struct compiler *compiler, struct buffer *text);

/* A last line for a message, or "". */
const char *compiler_suggestion(struct compiler *compiler, const struct nearest *nearest);

/* True the first time that it is asked about a key. */
bool compiler_is_first(struct compiler *compiler, const void *key, size_t length, uint64_t seed);

/* Fails once the script has more than MAX_DEFINITIONS of a kind. */
void compiler_count_definition(struct compiler *compiler, enum definition_kind kind,
			       struct position position);

/* Fails past MAX_TEXT_MIB. */
void compiler_count_text(struct compiler *compiler, struct position position, size_t bytes);

/* Whether compiler_warn would say anything. It saves looking for a suggestion. */
bool compiler_would_warn(const struct compiler *compiler, struct position position);

/* Fails if that many levels more would be too deep. */
void compiler_check_depth(struct compiler *compiler, struct position position, size_t levels);

/* Bounds recursion over the script; each call is paired with compiler_ascend. */
void compiler_descend(struct compiler *compiler, struct position position);
void compiler_ascend(struct compiler *compiler);

struct symbol *compiler_symbol(struct compiler *compiler, const char *name, size_t length)
	__attribute__((returns_nonnull));

static inline struct symbol *compiler_named(struct compiler *compiler, const char *name)
{
	return compiler_symbol(compiler, name, strlen(name));
}
