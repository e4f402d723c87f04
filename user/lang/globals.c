#include "lang/globals.h"

#include <errno.h>

#include "lang/parser.h"

static __attribute__((noreturn)) void fail_preset(struct compiler *compiler, const char *preset,
						  const char *problem)
{
	error_set(compiler->err, EINVAL, "-G %s: %s", preset, problem);
	longjmp(compiler->failed, 1);
}

static struct variable *find_preset_global(struct compiler *compiler, const char *preset)
{
	struct nearest nearest = { .wanted = compiler_format(compiler, "%.*s",
							     (int)strcspn(preset, "="), preset) };

	if (!strchr(preset, '='))
		fail_preset(compiler, preset, "expected NAME=VALUE");
	vector_for_each(global, &compiler->globals) {
		if ((*global)->ir.position.source->is_library)
			continue;
		if (!strcmp((*global)->ir.name, nearest.wanted))
			return *global;
		nearest_consider(&nearest, (*global)->ir.name);
	}
	fail_preset(compiler, preset,
		    compiler_format(compiler, "the script has no global %s%s", nearest.wanted,
				    compiler_suggestion(compiler, &nearest)));
}

static bool parse_number(const char *text, int64_t *number)
{
	char *end;

	errno = 0;
	*number = *text == '-' ? strtoll(text, &end, 0) : (int64_t)strtoull(text, &end, 0);
	return *text && !*end && !errno;
}

void apply_presets(struct compiler *compiler)
{
	for (size_t index = 0; index < compiler->request->preset_count; index++) {
		const char *preset = compiler->request->presets[index];
		struct ir_variable *global = &find_preset_global(compiler, preset)->ir;
		const char *value = strchr(preset, '=') + 1;

		if (global->key_count || global->type == TYPE_STATISTIC)
			fail_preset(compiler, preset, "only a number or a string can be preset");
		if (global->type != TYPE_LONG)
			global->initial.string = compiler_format(compiler, "%s", value);
		else if (!parse_number(value, &global->initial.number))
			fail_preset(compiler, preset, "the script uses this global as a number");
	}
}

static const char *conversion(enum ir_type type)
{
	return type == TYPE_STRING ? "\\\"%s\\\"" : "%d";
}

static void append_report(struct compiler *compiler, const struct ir_variable *global,
			  struct buffer *script)
{
	const char *label = global->name;
	const char *keys = "";
	const char *element = global->name;

	for (uint32_t index = 0; index < global->key_count; index++) {
		label = compiler_format(compiler, "%s%s%s", label, index ? "," : "[",
					conversion(global->key_types[index]));
		keys = compiler_format(compiler, "%s,__key%u", keys, index);
	}
	if (global->key_count) {
		label = compiler_format(compiler, "%s]", label);
		element = compiler_format(compiler, "%s[%s]", global->name, keys + 1);
		buffer_printf(script, "foreach ([%s] in %s-) ", keys + 1, global->name);
	}
	if (global->type != TYPE_STATISTIC) {
		buffer_printf(script, "printf(\"%s=%s\\n\"%s, %s)", label, conversion(global->type),
			      keys, element);
		return;
	}
	buffer_printf(script, "if (!@count(%s)) printf(\"%s @count=0x0\\n\"%s) else ", element,
		      label, keys);
	buffer_printf(script, "printf(\"%s @count=%%d @min=%%d @max=%%d @sum=%%d @avg=%%d\\n\"%s",
		      label, keys);
	buffer_printf(script, ", @count(%s), @min(%s), @max(%s), @sum(%s), @avg(%s))", element,
		      element, element, element, element);
}

void print_unread_globals(struct compiler *compiler)
{
	vector_for_each(global, &compiler->program->globals) {
		struct buffer script = { 0 };

		if (!variable_of(*global)->is_written || variable_of(*global)->is_read ||
		    (*global)->position.source->is_library)
			continue;
		buffer_printf(&script, "probe end { ");
		append_report(compiler, *global, &script);
		buffer_printf(&script, " }");
		parse_file(compiler, lex_text(compiler, compiler_keep(compiler, &script),
					      (*global)->position));
	}
}
