/* Functions and addresses in user programs. */
#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/debug_file.h"
#include "binary/demangle.h"
#include "binary/symbols.h"
#include "record/mapped_file.h"
#include "script/points/family.h"

struct search {
	const struct match *match;
	struct point point;
	struct nearest pattern;
	bool is_inside_function;
	/* The offsets that have a point, so that aliases get one between them. */
	struct hash_map added;
	bool met_indirect;
};

static void visit_functions(struct search *search,
			    void (*visit)(void *context, const struct function_symbol *))
{
	const struct probed_file *file = search->point.file;
	struct file_origin origin = { .pids = { file->pid }, .count = file->pid != 0 };
	AUTO_CLOSE int root = file_origin_open_root(&origin);
	AUTO_CLOSE int debug_fd = debug_file_open(&file->elf, file->path, root);
	AUTO_ELF struct elf_file debug = { 0 };
	bool has_debug = debug_fd >= 0 && elf_file_open(&debug, debug_fd);

	symbols_for_each_function(&file->elf, has_debug ? &debug : NULL, visit, search);
}

/* A return probe replaces the word where a call leaves its return address. These are jumped to. */
static bool is_called(const struct probed_file *file, const struct function_symbol *symbol)
{
	static const char *const entered_otherwise[] = { "__restore_rt", "_dl_runtime_",
							 "__start_context", "_dl_start_user" };

	for (size_t index = 0; index < ARRAY_LENGTH(entered_otherwise); index++) {
		if (text_starts_with(symbol->name, entered_otherwise[index]))
			return false;
	}
	return !strstr(symbol->name, ".cold") && symbol->start != file->elf.header.e_entry;
}

/* These return twice, on another stack, or act by their caller's address. */
static bool depends_on_return_address(const char *name)
{
	static const char *const names[] = { "setjmp",      "sigsetjmp",  "vfork",  "clone",
					     "clone3",      "getcontext", "dlopen", "dlmopen",
					     "swapcontext", "dlsym",      "dlvsym", "mcount" };

	name += strspn(name, "_");
	for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
		if (!strcmp(name, names[index]))
			return true;
	}
	return text_starts_with(name, "Unwind_");
}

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
	point.user.offset = probed_file_offset(point.file, symbol->start, PF_X);
	if (!point.user.offset || symbol->is_indirect || strstr(symbol->name, ".cold") ||
	    hash_map_get(&search->added, point.user.offset) ||
	    (symbol->is_local && match_has(search->match, "exported")))
		return;
	if (point.is_return && (!is_called(point.file, symbol) ||
				(point.is_from_wildcard && depends_on_return_address(name))))
		return;
	hash_map_set(&search->added, point.user.offset, 1);
	match_add(search->match, &point, "function");
}

static int check_returns_are_safe(const struct point *point, struct error *err)
{
	if (!point->is_return || !probed_file_has_section(point->file, ".go.buildinfo"))
		return 0;
	return error_set(err, ENOTSUP,
			 "a return probe would crash %s: Go moves its stacks\n"
			 "  probe the function's entry, or the address of each of its returns",
			 point->file->path);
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
				       .is_from_wildcard = has_wildcard(name) };
	result = select_files(match, &files, &search.point.selectors, err);
	for (size_t index = 0; index < files.files.count && !result; index++) {
		search.point.file = files.files.items[index];
		result = check_returns_are_safe(&search.point, err);
		visit_functions(&search, add_if_named);
		hash_map_free(&search.added);
	}
	vector_free(&files.files);
	/* Beside an indirect function there may be an old version, which nothing calls. */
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
	uint64_t start = probed_file_offset(search->point.file, symbol->start, PF_X);
	AUTO_FREE char *name = NULL;

	if (search->point.symbol || search->point.user.offset - start >= GREATER(symbol->size, 1))
		return;
	name = demangle(symbol->name);
	search->point.symbol = arena_copy_text(&search->match->points->arena, name);
	search->is_inside_function =
		search->point.user.offset != start || !is_called(search->point.file, symbol);
}

/* An address is that of the running process, if it has code there; otherwise the file's own. */
static int find_user_address(const struct match *match, struct error *err)
{
	uint64_t address = match_argument(match, "statement")->number;
	struct search search = { .match = match };
	struct point *point = &search.point;
	struct probed_file_list files = { 0 };

	*point = (struct point){ .is_return = match_has(match, "return") };
	if (select_files(match, &files, &point->selectors, err))
		return -err->code;
	if (selected_pid(match))
		point->file = probed_file_at(match->points, selected_pid(match), address,
					     &point->user.offset);
	if (!probed_file_is_native(point->file)) {
		point->file = files.files.items[0];
		point->user.offset = probed_file_offset(point->file, address, PF_X);
	}
	vector_free(&files.files);
	if (!point->user.offset)
		return error_set(err, ENOENT,
				 "%s has no code at %#" PRIx64 "\n"
				 "  give an address as nm or objdump -d prints it",
				 point->file->path, address);
	visit_functions(&search, name_if_holding);
	if (point->is_return && search.is_inside_function)
		return error_set(err, EINVAL,
				 "a return probe at %#" PRIx64 " would corrupt the stack of %s\n"
				 "  give the first address of a function that is called",
				 address, point->symbol);
	if (check_returns_are_safe(point, err))
		return -err->code;
	match_add(match, point, NULL);
	return 0;
}

static void list_function_variables(struct points *points, const struct point *point,
				    struct context_variable_list *found)
{
	(void)points;
	found->gap = "they need DWARF, which scripts do not read\n  use long_arg(1) and its kin";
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
	.load = load_breakpoints,
	.parts = "enter_breakpoint",
	.names_function = true,
};
