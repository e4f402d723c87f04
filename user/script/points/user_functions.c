/* Functions and addresses in user programs. */
#include <errno.h>
#include <inttypes.h>

#include "binary/demangle.h"
#include "script/points/family.h"
#include "script/uprobes/body.h"
#include "script/uprobes/uprobes.h"

struct search {
	const struct match *match;
	struct point point;
	struct nearest pattern;
	/* The addresses that have a point, so that symbol aliases share one. */
	struct hash_map added;
	bool met_indirect;
};

static void add_if_named(void *context, const struct function_symbol *symbol)
{
	struct search *search = context;
	struct point point = search->point;
	AUTO_FREE char *name = demangle(symbol->name);
	AUTO_FREE char *source_name = must_format("%.*s", (int)strcspn(name, "."), name);

	/* The compiler's clones, such as f.constprop.0, are f too; f.part.0 is only a piece. */
	if (!name_matches(&search->pattern, strstr(name, ".part") ? name : source_name) &&
	    strcmp(search->pattern.wanted, symbol->name) != 0)
		return;
	search->met_indirect |= symbol->is_indirect;
	point.symbol = name;
	point.user.address = symbol->start;
	if (!probed_file_offset(point.file, symbol->start, PF_X) || symbol->is_indirect ||
	    names_cold_part(symbol->name) || hash_map_get(&search->added, symbol->start) ||
	    (symbol->is_local && match_has(search->match, "exported")))
		return;
	hash_map_set(&search->added, symbol->start, 1);
	match_add(search->match, &point, "function");
}

static int explain_no_function(const struct search *search, struct error *err)
{
	const char *name = search->pattern.wanted;

	if (search->met_indirect)
		return error_set(err, ENOENT,
				 "\"%s\" in %s only chooses among versions for each CPU\n"
				 "  probe those, such as \"__%s_*\"; they need its debug symbols",
				 name, search->point.file->path, name);
	error_set(err, ENOENT, "%s has no function \"%s\"", search->point.file->path, name);
	if (!*search->pattern.best)
		error_append(err, "\n  it may be inlined, stripped, or in a .library(\"NAME\")");
	return nearest_suggest(&search->pattern, err);
}

static bool names_source_file(const struct match *match)
{
	const char *file = strchr(match_argument(match, "function")->string, '@');

	return file && strcmp(file, "@*") != 0;
}

static int find_user_function(const struct match *match, struct error *err)
{
	AUTO_FREE char *name = function_pattern(match, err);
	struct search search = { .match = match, .pattern.wanted = name };
	struct probed_file_list files = { 0 };
	size_t before = match->found->points.count;
	int result;

	if (!name)
		return -err->code;
	search.point = (struct point){ .is_return = match_has(match, "return"),
				       .is_from_wildcard = has_wildcard(name),
				       .user.is_function = true };
	if (search.point.is_return)
		search.point.user.program = selected_program(match);
	result = select_files(match, &files, &search.point.selectors, err);
	for (size_t index = 0; index < files.files.count; index++) {
		search.point.file = files.files.items[index];
		probed_file_for_each_function(search.point.file, add_if_named, &search);
		hash_map_free(&search.added);
	}
	vector_free(&files.files);
	/* Beside an IFUNC there may be an old symbol version, which nothing calls. */
	if (search.met_indirect && !has_wildcard(name))
		match->found->points.count = before;
	if (!result && match->found->points.count == before)
		return explain_no_function(&search, err);
	if (!result && match->found->points.count > before + 1 && names_source_file(match))
		return error_set(
			err, ENOTSUP,
			"several functions are called \"%s\", and choosing one by its source file needs DWARF, which scripts do not read\n"
			"  probe them all by name, or one with .statement(ADDRESS).absolute",
			name);
	return result;
}

static void name_if_holding(void *context, const struct function_symbol *symbol)
{
	struct search *search = context;
	AUTO_FREE char *name = NULL;

	if (search->point.symbol ||
	    search->point.user.address - symbol->start >= MAX(symbol->size, 1))
		return;
	name = demangle(symbol->name);
	search->point.symbol = arena_copy_text(&search->match->points->arena, name);
}

/* An address is a runtime one if the running process has code there; otherwise a link-time one. */
static int find_user_address(const struct match *match, struct error *err)
{
	uint64_t address = match_argument(match, "statement")->number;
	struct search search = { .match = match };
	struct point *point = &search.point;
	struct probed_file_list files = { 0 };
	struct file_code *code;
	uint64_t offset = 0;

	*point = (struct point){ .is_return = match_has(match, "return"), .user.address = address };
	if (select_files(match, &files, &point->selectors, err))
		return -err->code;
	if (selected_pid(match))
		point->file = probed_file_at(match->points, selected_pid(match), address, &offset);
	if (probed_file_is_native(point->file))
		point->user.address = probed_file_address(point->file, offset);
	else
		point->file = files.files.items[0];
	vector_free(&files.files);
	if (!probed_file_offset(point->file, point->user.address, PF_X))
		return error_set(err, ENOENT,
				 "%s has no code at %#" PRIx64 "\n"
				 "  give an address as nm or objdump -d prints it",
				 point->file->path, address);
	code = file_code_of(point->file, err);
	if (!code || file_code_check_address(code, point->user.address, err))
		return -err->code;
	if (point->is_return)
		point->user.program = selected_program(match);
	probed_file_for_each_function(point->file, name_if_holding, &search);
	match_add(match, point, NULL);
	return 0;
}

static void list_function_variables(struct points *points, const struct point *point,
				    struct context_variable_list *found)
{
	(void)points;
	found->gap = "they need DWARF, which scripts do not read\n  use long_arg(1) and the like";
	if (!point->is_return)
		return;
	add_event_variable(found, "return", C_TYPE_LONG, VALUE_RESULT);
	vector_last(&found->variables)->filter = "__user_result";
}

static const struct point_form user_function_forms[] = {
	{ USER_CODE ".function(\"NAME\"){,.call,.exported,.return}", find_user_function },
	{ USER_CODE ".statement(ADDRESS){,.absolute}{,.return}", find_user_address },
	{ NULL, NULL },
};

const struct point_family user_function_family = {
	.forms = user_function_forms,
	.list_variables = list_function_variables,
	.load = uprobes_load,
	.parts = UPROBE_PARTS " open_tail_calls enter_uprobe",
	.return_parts = "enter_return",
	.names_function = true,
};
