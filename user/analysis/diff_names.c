#include "analysis/diff_names.h"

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

uint32_t *diff_names_of_functions(struct interner *names,
				  const struct selection *const sides[DIFF_SIDES],
				  enum diff_side side)
{
	const struct catalog *catalog = sides[side]->timeline->catalog;
	AUTO_FREE bool *is_shared = must_calloc(catalog->modules.count, sizeof(*is_shared));
	uint32_t *numbers = must_calloc(catalog->functions.count, sizeof(*numbers));

	for (uint32_t module = 1; module < catalog->modules.count; module++)
		is_shared[module] = has_module(sides[!side]->timeline->catalog,
					       &catalog->modules.items[module]);
	for (uint32_t number = 1; number < catalog->functions.count; number++) {
		const struct function *function = &catalog->functions.items[number];
		const char *file = text_base_name(catalog->modules.items[function->module].path);
		bool is_unnamed = text_starts_with(function->name, file) &&
				  text_starts_with(function->name + strlen(file), "+0x");
		AUTO_FREE char *lumped = is_unnamed && !is_shared[function->module]
						 ? must_format("%s, unnamed code", file)
						 : NULL;

		numbers[number] = diff_name_of_text(names, lumped ? lumped : function->name);
	}
	return numbers;
}
