/* The stages, in order: lexer.c, macros.c, conditionals.c and parser.c read the text; aliases.c
 * finds each probe's concrete points; the lower_*.c files make IR for each; and passes.h lists what
 * is then done to that. */
#include "lang/compile.h"

#include <errno.h>

#include "lang/globals.h"
#include "lang/listing.h"
#include "lang/parser.h"
#include "lang/passes.h"

struct listing {
	bool with_variables;
	struct buffer *out;
};

static struct tokens lex_script(struct compiler *compiler)
{
	const struct script_source *script = compiler->request->script;

	if (script->length > MAX_SCRIPT_BYTES)
		compiler_fail(compiler, (struct position){ script, 0 },
			      "the script is too large: the limit is %d bytes", MAX_SCRIPT_BYTES);
	return lex_source(compiler, script);
}

/* Lowering may load library files, which may have probes of their own. */
static size_t check_probes_from(struct compiler *compiler, size_t first)
{
	size_t index;

	for (index = first; index < compiler->probes.count; index++)
		lower_probe(compiler, compiler->probes.items[index]);
	if (index == first)
		return index;
	remove_dead_code(compiler);
	collect_reachable(compiler);
	check_uses(compiler);
	infer_types(compiler);
	return index;
}

static void parse_script(struct compiler *compiler, void *context)
{
	(void)context;
	parse_file(compiler, lex_script(compiler));
}

static void translate(struct compiler *compiler, void *context)
{
	struct position start = { compiler->request->script, 0 };
	size_t checked;

	parse_script(compiler, context);
	if (!compiler->probes.count)
		compiler_fail(
			compiler, start,
			"the script has no probes\n  try: probe begin { println(\"hello\") exit() }");
	checked = check_probes_from(compiler, 0);
	if (!compiler->instances.count)
		compiler_fail(
			compiler, compiler->probes.items[0]->position,
			"the script has no probes left: none of its points exists on this machine");
	apply_presets(compiler);
	print_unread_globals(compiler);
	check_probes_from(compiler, checked);
	inline_library_calls(compiler);
	collect_reachable(compiler);
	share_handlers(compiler);
}

static void list(struct compiler *compiler, void *context)
{
	const struct listing *listing = context;
	struct points points = parse_points_only(compiler, lex_script(compiler));

	list_points(compiler, &points, listing->with_variables, listing->out);
}

static bool succeeds(struct compiler *compiler, void (*stage)(struct compiler *, void *),
		     void *context)
{
	if (setjmp(compiler->failed))
		return false;
	stage(compiler, context);
	return true;
}

static struct ir_program *run(const struct compile_request *request,
			      void (*stage)(struct compiler *, void *), void *context,
			      struct error *err)
{
	struct compiler compiler = {
		.request = request,
		.environment = request->environment,
		.program = must_calloc(1, sizeof(struct ir_program)),
		.err = err,
	};

	compiler.is_library_loaded = arena_allocate(&compiler.scratch, request->library_count + 1);
	if (!succeeds(&compiler, stage, context)) {
		ir_program_free(compiler.program);
		compiler.program = NULL;
	}
	hash_map_free(&compiler.symbols);
	hash_map_free(&compiler.members);
	hash_map_free(&compiler.seen);
	arena_free(&compiler.tokens);
	arena_free(&compiler.scratch);
	return compiler.program;
}

static int discard(struct ir_program *program)
{
	int status = program ? 0 : -EINVAL;

	ir_program_free(program);
	return status;
}

struct ir_program *compile_script(const struct compile_request *request, struct error *err)
{
	return run(request, translate, NULL, err);
}

int compile_syntax_only(const struct compile_request *request, struct error *err)
{
	return discard(run(request, parse_script, NULL, err));
}

int compile_list_points(const struct compile_request *request, bool with_variables,
			struct buffer *out, struct error *err)
{
	return discard(run(request, list, &(struct listing){ with_variables, out }, err));
}
