#include "analysis/diff_names.h"

#include "analysis/code_origin.h"
#include "base/text.h"

uint32_t diff_name_of_text(struct interner *names, const char *name)
{
	static const char *const suffixes[] = { " [clone ",   ".isra.", ".part.",  ".constprop.",
						".lto_priv.", ".llvm.", ".__uniq." };
	size_t length = strlen(name) - (text_ends_with(name, ".cold") ? strlen(".cold") : 0);

	for (size_t index = 0; index < ARRAY_LENGTH(suffixes); index++) {
		const char *found = strstr(name, suffixes[index]);

		if (found)
			length = MIN(length, (size_t)(found - name));
	}
	return interner_add(names, name, length ? length : strlen(name));
}

static bool has_module(const struct catalog *catalog, const struct module *wanted)
{
	vector_for_each(module, &catalog->modules) {
		if (module->kind != MODULE_ANONYMOUS &&
		    !memcmp(&module->id, &wanted->id, sizeof(module->id)))
			return true;
	}
	return false;
}

/* The one program whose file name the other side lacks; 0 if there are none or several. */
static uint32_t lone_program(const struct catalog *catalog, const struct catalog *other)
{
	struct interner others = { 0 };
	uint32_t found = 0;
	size_t count = 0;

	for (uint32_t number = 1; number < other->modules.count; number++)
		interner_add_text(&others, text_base_name(other->modules.items[number].path));
	for (uint32_t number = 1; number < catalog->modules.count; number++) {
		const struct module *module = &catalog->modules.items[number];
		size_t known = others.strings.count;

		if (module->kind == MODULE_ELF && module_origin(module) == CODE_PROGRAM &&
		    interner_add_text(&others, text_base_name(module->path)) > known) {
			found = number;
			count++;
		}
	}
	interner_free(&others);
	return count == 1 ? found : 0;
}

uint32_t *diff_names_of_functions(struct interner *names,
				  const struct selection *const sides[DIFF_SIDES],
				  enum diff_side side)
{
	const struct catalog *catalog = sides[side]->timeline->catalog;
	AUTO_FREE bool *is_shared = must_calloc(catalog->modules.count, sizeof(*is_shared));
	uint32_t *numbers = must_calloc(catalog->functions.count, sizeof(*numbers));
	const struct catalog *other = sides[!side]->timeline->catalog;
	uint32_t new_file = side == DIFF_OLD ? lone_program(other, catalog) : 0;
	uint32_t renamed = new_file ? lone_program(catalog, other) : 0;

	for (uint32_t module = 1; module < catalog->modules.count; module++)
		is_shared[module] = has_module(sides[!side]->timeline->catalog,
					       &catalog->modules.items[module]);
	for (uint32_t number = 1; number < catalog->functions.count; number++) {
		const struct function *function = &catalog->functions.items[number];
		const char *file = text_base_name(catalog->modules.items[function->module].path);
		bool is_unnamed = text_starts_with(function->name, file) &&
				  text_starts_with(function->name + strlen(file), "+0x");
		const char *shown = renamed && function->module == renamed
					    ? text_base_name(other->modules.items[new_file].path)
					    : file;
		AUTO_FREE char *unnamed = NULL;

		if (is_unnamed)
			unnamed = must_format("%s%s", shown,
					      is_shared[function->module]
						      ? function->name + strlen(file)
						      : ", unnamed code");
		numbers[number] = diff_name_of_text(names, unnamed ? unnamed : function->name);
	}
	return numbers;
}
