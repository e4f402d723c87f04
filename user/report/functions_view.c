#include "report/functions_view.h"

#include "base/text.h"

enum {
	/* "100.0%  100.0%  1,234,567  " */
	NUMBER_COLUMNS = 27,
	MOST_MODULE_WIDTH = 24,
};

static size_t printable_width(const char *name)
{
	AUTO_FREE char *printable = text_printable(name);

	return text_width(printable);
}

static const char *module_name(const struct catalog *catalog, const struct function *function)
{
	return text_base_name(catalog->modules.items[function->module].path);
}

void print_top_functions(const struct terminal *terminal, const struct profile *profile,
			 size_t limit)
{
	const struct catalog *catalog = profile->catalog;
	size_t count;
	AUTO_FREE struct function_weight *weights = profile_functions(profile, &count);
	size_t shown = limit ? LESSER(count, limit) : count;
	size_t name_width = strlen("FUNCTION");
	size_t module_width = 0;

	if (!count)
		return;
	for (size_t index = 0; index < shown; index++) {
		const struct function *function =
			&catalog->functions.items[weights[index].function];

		name_width = GREATER(name_width, printable_width(function->name));
		module_width =
			GREATER(module_width, printable_width(module_name(catalog, function)));
	}
	module_width = LESSER(module_width, MOST_MODULE_WIDTH);
	name_width = LESSER(name_width, terminal->width - NUMBER_COLUMNS - module_width - 2);

	fprintf(terminal->out, "\n%s%6s  %6s  %9s  %-*s  MODULE%s\n", terminal_bold(terminal),
		"SELF", "TOTAL", "SAMPLES", (int)name_width, "FUNCTION", terminal_plain(terminal));
	for (size_t index = 0; index < shown; index++) {
		const struct function_weight *weight = &weights[index];
		const struct function *function = &catalog->functions.items[weight->function];
		AUTO_BUFFER struct buffer module = { 0 };

		fprintf(terminal->out, "%6s  %6s  %9s  ",
			text_percent(weight->self, profile->total_weight).text,
			text_percent(weight->total, profile->total_weight).text,
			text_count(weight->self).text);
		terminal_cell(terminal, function->name, name_width);
		text_append_printable(&module, module_name(catalog, function));
		text_shorten(&module, module_width);
		fprintf(terminal->out, "  %s\n", buffer_text(&module));
	}
	if (shown < count)
		fprintf(terminal->out, "and %s more; --top 0 lists all\n",
			text_count(count - shown).text);
}
