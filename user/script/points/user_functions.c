/* Functions, source lines and addresses in user programs. */
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "binary/demangle.h"
#include "script/points/family.h"
#include "script/points/user_dwarf.h"
#include "script/uprobes/body.h"
#include "script/uprobes/uprobes.h"

struct search {
	const struct match *match;
	struct point point;
	struct nearest pattern;
	/* The addresses that have a point, so that symbol aliases share one. */
	struct hash_map added;
	bool met_indirect;
	/* If a source file was named: the entries of its functions. */
	const struct hash_map *allowed;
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
	if (search->allowed && !hash_map_get(search->allowed, symbol->start))
		return;
	point.user.is_clone = names_clone(symbol->name);
	point.user.may_drop_result = text_is_among(symbol->name, "*.isra.* *.argelim*");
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
		error_append(
			err,
			"\n  it may be stripped, inlined and built without -g, or in a .library(\"NAME\")");
	return nearest_suggest(&search->pattern, err);
}

/* NAME[@FILE[:LINES]], where LINES is N, N-M, +N or a star. */
static int parse_source_pattern(const struct match *match, const char *component,
				struct source_pattern *pattern, struct error *err)
{
	char *file =
		arena_copy_text(&match->points->arena, match_argument(match, component)->string);
	const char *name = strsep(&file, "@");
	char *lines = file ? strpbrk(file, ":+") : NULL;

	/* A plus may be part of the file's name, as in "c++". */
	if (lines && *lines == '+')
		lines = strrchr(lines, ':') ?: strrchr(lines, '+');
	if (lines && *lines == '+' && (!lines[1] || lines[1 + strspn(lines + 1, "0123456789")]))
		lines = NULL;
	*pattern = (struct source_pattern){ name, file && strcmp(file, "*") != 0 ? file : "",
					    .is_relative = lines && *lines == '+' };
	if (!lines)
		return 0;
	*lines++ = 0;
	if (!strcmp(lines, "*")) {
		pattern->last_line = UINT64_MAX;
		return 0;
	}
	pattern->first_line = pattern->last_line = strtoull(lines, &lines, 10);
	if (*lines == '-' && !pattern->is_relative)
		pattern->last_line = strtoull(lines + 1, &lines, 10);
	if (*lines || (!pattern->last_line && !pattern->is_relative))
		return error_set(err, EINVAL,
				 "after the file, write :LINE, :FIRST-LAST, :* or +LINES");
	return 0;
}

/* DWARF is not trusted to say where an instruction starts. */
static void add_place(const struct match *match, struct point point,
		      const struct source_place *place, const char *component)
{
	AUTO_FREE char *name = must_format("%s@%s:%u", place->function, place->file, place->line);
	struct error err;
	struct file_code *code = file_code_of(point.file, &err);

	point.symbol = name;
	point.user.is_function = false;
	point.user.address = place->address;
	point.user.instance = place->instance ? place->instance : UINT32_MAX;
	if (!code || file_code_check_address(code, place->address, &err))
		point.user.refusal = arena_copy_text(&match->points->arena, err.message);
	match_add(match, &point, component)->symbol = place->function;
}

static void add_inlined(const struct search *search, const struct source_place_list *found)
{
	struct point point = search->point;

	/* One call that cannot be probed should not keep the others from it. */
	point.is_from_wildcard |= found->places.count > 1 || search->added.count;
	vector_for_each(place, &found->places) {
		if (place->is_inlined)
			add_place(search->match, point, place, "function");
	}
}

static int search_by_source(struct search *search, const struct source_pattern *pattern,
			    bool wants_inlined, struct error *err)
{
	const struct probed_file *file = search->point.file;
	struct source_place_list found = { 0 };
	struct hash_map entries = { 0 };
	int result =
		user_dwarf_find_places(search->match->points, file, pattern, false, &found, err);

	vector_for_each(place, &found.places) {
		if (!place->is_inlined)
			hash_map_set(&entries, place->address, 1);
	}
	search->allowed = &entries;
	if (entries.count && !match_has(search->match, "inline"))
		probed_file_for_each_function(file, add_if_named, search);
	search->allowed = NULL;
	if (wants_inlined)
		add_inlined(search, &found);
	vector_free(&found.places);
	hash_map_free(&entries);
	return result;
}

static int search_file(struct search *search, const struct source_pattern *pattern,
		       struct error *err)
{
	const struct match *match = search->match;
	const struct probed_file *file = search->point.file;
	bool wants_inlined = !match_has(match, "call") && !match_has(match, "return") &&
			     !match_has(match, "exported");
	bool needs_dwarf = *pattern->file || pattern->last_line || match_has(match, "inline");
	struct source_place_list found = { 0 };
	struct error ignored;

	if (needs_dwarf && !search_by_source(search, pattern, wants_inlined, err))
		return 0;
	/* Without DWARF, NAME@FILE will do if only one function has the name. */
	if (needs_dwarf &&
	    (has_wildcard(pattern->name) || pattern->last_line || match_has(match, "inline")))
		return -err->code;
	probed_file_for_each_function(file, add_if_named, search);
	if (needs_dwarf && search->added.count > 1) {
		err->code = ENOTSUP;
		error_append(err,
			     "\n  without it, the functions called \"%s\" cannot be told apart",
			     pattern->name);
		return -err->code;
	}
	if (!wants_inlined || has_wildcard(pattern->name) || search->met_indirect ||
	    (search->added.count && !user_dwarf_is_at_hand(match->points, file)))
		return 0;
	user_dwarf_find_places(match->points, file, pattern, false, &found, &ignored);
	add_inlined(search, &found);
	vector_free(&found.places);
	return 0;
}

static int find_user_function(const struct match *match, struct error *err)
{
	struct search search = { .match = match };
	struct probed_file_list files = { 0 };
	size_t before = match->found->points.count;
	struct source_pattern pattern;
	int result = 0;

	if (parse_source_pattern(match, "function", &pattern, err))
		return -err->code;
	search.pattern.wanted = pattern.name;
	search.point = (struct point){ .is_return = match_has(match, "return"),
				       .is_from_wildcard = has_wildcard(pattern.name),
				       .user.is_function = true };
	if (search.point.is_return)
		search.point.user.program = selected_program(match);
	if (select_files(match, &files, &search.point.selectors, err))
		return -err->code;
	for (size_t index = 0; index < files.files.count && result != -ENOTSUP; index++) {
		search.point.file = files.files.items[index];
		result = search_file(&search, &pattern, err);
		hash_map_free(&search.added);
	}
	vector_free(&files.files);
	/* Beside an IFUNC there may be an old symbol version, which nothing calls. */
	if (search.met_indirect && !has_wildcard(pattern.name))
		match->found->points.count = before;
	if (match->found->points.count > before)
		return result == -ENOENT ? 0 : result;
	search.pattern.wanted = match_argument(match, "function")->string;
	return result ? result : explain_no_function(&search, err);
}

static int find_user_line(const struct match *match, struct error *err)
{
	struct probed_file_list files = { 0 };
	size_t before = match->found->points.count;
	struct source_pattern pattern;
	struct point point = { 0 };
	int result = 0;

	if (parse_source_pattern(match, "statement", &pattern, err))
		return -err->code;
	if (!pattern.last_line && !pattern.is_relative)
		return error_set(err, EINVAL, "a statement is \"FUNCTION@FILE:LINE\"");
	if (select_files(match, &files, &point.selectors, err))
		return -err->code;
	point.is_from_wildcard = pattern.first_line != pattern.last_line;
	vector_for_each(file, &files.files) {
		struct source_place_list found = { 0 };

		point.file = *file;
		result = user_dwarf_find_places(match->points, *file, &pattern, true, &found, err);
		vector_for_each(place, &found.places)
			add_place(match, point, place, "statement");
		vector_free(&found.places);
	}
	vector_free(&files.files);
	if (match->found->points.count > before)
		return 0;
	return result ? result
		      : error_set(err, ENOENT,
				  "%s has no code for \"%s\"\n"
				  "  -l lists the lines that have some, given \"%s@%s:*\"",
				  point.file->path, match_argument(match, "statement")->string,
				  pattern.name, *pattern.file ? pattern.file : "*");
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
	if (!user_dwarf_list_variables(points, point, found) && point->is_return) {
		add_event_variable(found, "return", C_TYPE_LONG, VALUE_RESULT);
		vector_last(&found->variables)->filter = "__user_result";
	}
	if (point->is_return && found->variables.count && point->user.may_drop_result)
		vector_last(&found->variables)->problem = MAY_DROP_RESULT;
}

static const struct point_form user_function_forms[] = {
	{ USER_CODE ".function(\"NAME\"){,.call,.exported,.inline,.return}", find_user_function },
	{ USER_CODE ".statement(\"LINE\")", find_user_line },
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
