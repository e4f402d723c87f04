#include "binary/dwarf_lines.h"

#include <dwarf.h>
#include <limits.h>

#include "base/hash_map.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/dwarf_file.h"

enum {
	MAX_NESTING = 1024,
	MAX_REFERENCES = 16,
};

struct code_range {
	uint64_t start;
	uint64_t end;
	/* The maximum end of this range and those before it, which tells a backward search when to
	 * stop. */
	uint64_t reach;
	Dwarf_Off entry;
};

struct code_index {
	VECTOR(struct code_range) ranges;
};

struct dwarf_lines {
	Dwarf *dwarf;
	/* The supplementary file that dwz moved common DWARF to, or NULL. */
	Dwarf *shared;
	/* .debug_aranges would do, but clang writes none. */
	struct code_index units;
	/* From a unit's offset to the index of its functions. */
	struct hash_map functions;
	/* From the address of an inlined function's DIE to its name. */
	struct hash_map names;
	struct buffer path;
	const char *fault;
	bool split;
};

/* Takes what libdw returned: 0 for found, 1 for not found, -1 for broken. */
static bool found(struct dwarf_lines *lines, ptrdiff_t result)
{
	if (result < 0 && !lines->fault)
		lines->fault = dwarf_errmsg(-1);
	return !result;
}

static void index_add(struct dwarf_lines *lines, struct code_index *index, Dwarf_Die *entry)
{
	struct code_range range = { .entry = dwarf_dieoffset(entry) };
	ptrdiff_t next = 0;
	Dwarf_Addr base;

	while ((next = dwarf_ranges(entry, next, &base, &range.start, &range.end)) > 0) {
		/* The linker leaves the code that it discarded at address 0. */
		if (range.start && range.start < range.end)
			vector_push(&index->ranges, range);
	}
	found(lines, next);
}

static int compare_ranges(const void *left, const void *right)
{
	return COMPARE(((const struct code_range *)left)->start,
		       ((const struct code_range *)right)->start);
}

static void index_finish(struct code_index *index)
{
	uint64_t reach = 0;

	vector_sort(&index->ranges, compare_ranges);
	vector_for_each(range, &index->ranges)
		range->reach = reach = MAX(reach, range->end);
}

/* Every unit with a copy of a template covers the address of the copy that the linker kept, which
 * is the first unit's. */
static bool index_find(struct dwarf_lines *lines, const struct code_index *index, uint64_t address,
		       Dwarf_Die *entry)
{
	Dwarf_Off first = UINT64_MAX;

	for (size_t after = vector_count_up_to(&index->ranges, start, address);
	     after && index->ranges.items[after - 1].reach > address; after--) {
		if (index->ranges.items[after - 1].end > address)
			first = MIN(first, index->ranges.items[after - 1].entry);
	}
	return first != UINT64_MAX && dwarf_offdie(lines->dwarf, first, entry);
}

static void index_units(struct dwarf_lines *lines)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die entry;
	uint8_t type;

	while (found(lines,
		     dwarf_get_units(lines->dwarf, unit, &unit, NULL, &type, &entry, NULL))) {
		int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit)
			index_add(lines, &lines->units, &entry);
		else if (tag == DW_TAG_invalid || !type)
			lines->fault = "a unit is unreadable";
	}
	index_finish(&lines->units);
}

static bool first_child(struct dwarf_lines *lines, Dwarf_Die *parent, Dwarf_Die *child)
{
	return found(lines, dwarf_child(parent, child));
}

static bool next_sibling(struct dwarf_lines *lines, Dwarf_Die *entry)
{
	return found(lines, dwarf_siblingof(entry, entry));
}

/* Lambdas and the methods of local classes lie inside other functions. */
static void index_functions(struct dwarf_lines *lines, struct code_index *index, Dwarf_Die *parent,
			    int depth)
{
	Dwarf_Die child;

	for (bool more = first_child(lines, parent, &child); more;
	     more = next_sibling(lines, &child)) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram)
			index_add(lines, index, &child);
		if (tag != DW_TAG_inlined_subroutine && depth < MAX_NESTING)
			index_functions(lines, index, &child, depth + 1);
	}
}

static const struct code_index *functions_of(struct dwarf_lines *lines, Dwarf_Die *unit)
{
	struct code_index *index = hash_map_get_pointer(&lines->functions, dwarf_dieoffset(unit));

	if (index)
		return index;
	index = must_calloc(1, sizeof(*index));
	hash_map_set_pointer(&lines->functions, dwarf_dieoffset(unit), index);
	index_functions(lines, index, unit, 0);
	index_finish(index);
	dwarf_file_hide_discarded_rows(unit);
	lines->split |=
		dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name);
	return index;
}

/* The call that is inlined directly into the scope, or into its blocks, at the address. */
static bool find_call(struct dwarf_lines *lines, Dwarf_Die *scope, uint64_t address, int depth,
		      Dwarf_Die *call)
{
	Dwarf_Die child;

	for (bool more = first_child(lines, scope, &child); more;
	     more = next_sibling(lines, &child)) {
		int tag = dwarf_tag(&child);
		bool is_block = tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
				tag == DW_TAG_catch_block;

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
			*call = child;
			return true;
		}
		/* A block's own ranges are not checked: compilers let calls stray outside them. */
		if (is_block && depth < MAX_NESTING &&
		    find_call(lines, &child, address, depth + 1, call))
			return true;
	}
	return false;
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? fallback : number;
}

/* libdw 0.188 resolves DW_FORM_ref_sup in the wrong file. */
static bool find_target(Dwarf_Attribute *reference, Dwarf_Die *target)
{
	struct slice offset = slice_of(reference->valp, sizeof(uint32_t));
	Dwarf *shared;

	if (dwarf_whatform(reference) != DW_FORM_ref_sup4)
		return dwarf_formref_die(reference, target);
	shared = dwarf_getalt(dwarf_cu_getdwarf(reference->cu));
	return dwarf_offdie(shared, slice_fixed(&offset, sizeof(uint32_t)), target);
}

/* Follows DW_AT_abstract_origin or DW_AT_specification, if the DIE has one. */
static bool follow_reference(Dwarf_Die *entry)
{
	Dwarf_Attribute reference;
	Dwarf_Die target;

	if ((!dwarf_attr(entry, DW_AT_abstract_origin, &reference) &&
	     !dwarf_attr(entry, DW_AT_specification, &reference)) ||
	    !find_target(&reference, &target))
		return false;
	*entry = target;
	return true;
}

/* A string attribute of the DIE, or of one that it refers to. NULL if there is none. */
static const char *text_of(const Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die holder = *entry;

	for (int step = 0; !dwarf_attr(&holder, name, &attribute); step++) {
		if (step == MAX_REFERENCES || !follow_reference(&holder))
			return NULL;
	}
	return dwarf_formstring(&attribute);
}

/* The child that is, or contains, the DIE at the offset. */
static bool find_holder(struct dwarf_lines *lines, Dwarf_Die *scope, Dwarf_Off offset)
{
	Dwarf_Die parent = *scope;
	bool any = false;
	Dwarf_Die child;

	for (bool more = first_child(lines, &parent, &child); more;
	     more = next_sibling(lines, &child)) {
		if (dwarf_dieoffset(&child) > offset)
			break;
		*scope = child;
		any = true;
	}
	return any;
}

/* gcc gives no linkage name to what is local to a file, such as a lambda. */
static void append_scopes(struct dwarf_lines *lines, struct buffer *name, Dwarf_Die *declaration)
{
	Dwarf_Off offset = dwarf_dieoffset(declaration);
	Dwarf_Die scope;

	if (!dwarf_diecu(declaration, &scope, NULL, NULL))
		return;
	while (find_holder(lines, &scope, offset) && dwarf_dieoffset(&scope) != offset &&
	       name->count < DEMANGLED_MAX_BYTES) {
		const char *part = text_of(&scope, DW_AT_name);
		int tag = dwarf_tag(&scope);

		if (!part && tag == DW_TAG_namespace)
			part = "(anonymous namespace)";
		if (part)
			buffer_printf(name, "%s::", part);
	}
}

static char *make_name(struct dwarf_lines *lines, Dwarf_Die *function)
{
	const char *linked = text_of(function, DW_AT_linkage_name);
	const char *plain = text_of(function, DW_AT_name);
	Dwarf_Die declaration = *function;
	struct buffer name = { 0 };

	if (!linked)
		linked = text_of(function, DW_AT_MIPS_linkage_name);
	/* In C a linkage name is an alias, such as glibc's __GI_ ones. */
	if (linked && (!plain || text_starts_with(linked, "_Z") || text_starts_with(linked, "_R")))
		return demangle(linked);
	if (!plain) {
		lines->fault = lines->fault ? lines->fault : "an inlined function has no name";
		return must_strdup("");
	}
	for (int step = 0; step < MAX_REFERENCES && follow_reference(&declaration); step++)
		continue;
	append_scopes(lines, &name, &declaration);
	buffer_printf(&name, "%s", plain);
	if (name.count > DEMANGLED_MAX_BYTES) {
		name.count = DEMANGLED_MAX_BYTES;
		buffer_printf(&name, "…");
	}
	return buffer_text(&name);
}

static const char *name_of(struct dwarf_lines *lines, const Dwarf_Die *call)
{
	Dwarf_Die function = *call;
	char *name;

	follow_reference(&function);
	name = hash_map_get_pointer(&lines->names, (uintptr_t)function.addr);
	if (!name) {
		name = make_name(lines, &function);
		hash_map_set_pointer(&lines->names, (uintptr_t)function.addr, name);
	}
	return name;
}

/* Leaves out "." and empty parts, but not "..", which may follow a symlink. */
static void append_path(struct buffer *out, const char *path)
{
	if (*path == '/' && !out->count)
		vector_push(out, '/');
	while (*path && out->count < PATH_MAX) {
		size_t length = strcspn(path, "/");

		if (length > 1 || (length && *path != '.')) {
			if (out->count && *vector_last(out) != '/')
				vector_push(out, '/');
			buffer_append(out, path, MIN(length, PATH_MAX));
		}
		path += length + (path[length] == '/');
	}
}

/* libdw has put the unit's directory before the files that lie directly in it. */
static const char *full_path(struct dwarf_lines *lines, Dwarf_Die *unit, const char *file)
{
	const char *directory = text_of(unit, DW_AT_comp_dir);

	lines->path.count = 0;
	if (file && *file != '/' && directory &&
	    !(text_starts_with(file, directory) && file[strlen(directory)] == '/'))
		append_path(&lines->path, directory);
	append_path(&lines->path, file ? file : "");
	return buffer_text(&lines->path);
}

static const char *call_file(struct dwarf_lines *lines, Dwarf_Die *unit, Dwarf_Die *call)
{
	uint64_t number = number_of(call, DW_AT_call_file, UINT64_MAX);
	Dwarf_Files *files;
	size_t count;

	if (!found(lines, dwarf_getsrcfiles(unit, &files, &count)) || number >= count)
		return NULL;
	return dwarf_filesrc(files, number, NULL, NULL);
}

static const char *own_file(struct dwarf_lines *lines, Dwarf_Die *unit, uint64_t address, int *line)
{
	Dwarf_Lines *table;
	Dwarf_Line *row;
	size_t count;

	if (!dwarf_hasattr(unit, DW_AT_stmt_list) ||
	    !found(lines, dwarf_getsrclines(unit, &table, &count)))
		return NULL;
	row = dwarf_getsrc_die(unit, address);
	return row && !dwarf_lineno(row, line) ? dwarf_linesrc(row, NULL, NULL) : NULL;
}

void dwarf_lines_find(struct dwarf_lines *lines, uint64_t address, size_t max_levels,
		      dwarf_level_visitor *visit, void *context)
{
	const char *function = "";
	const char *file;
	Dwarf_Die scope;
	Dwarf_Die call;
	Dwarf_Die unit;
	size_t levels = 0;
	bool in_function;
	int line = 0;

	if (!index_find(lines, &lines->units, address, &unit))
		return;
	in_function = index_find(lines, functions_of(lines, &unit), address, &scope);
	while (in_function && find_call(lines, &scope, address, 0, &call)) {
		visit(context, function, full_path(lines, &unit, call_file(lines, &unit, &call)),
		      number_of(&call, DW_AT_call_line, 0));
		if (++levels == max_levels)
			return;
		function = name_of(lines, &call);
		scope = call;
	}
	file = own_file(lines, &unit, address, &line);
	if (file || levels)
		visit(context, function, full_path(lines, &unit, file), line);
}

struct dwarf_lines *dwarf_lines_open(int fd, int shared_fd)
{
	struct dwarf_lines *lines = must_calloc(1, sizeof(*lines));

	if (shared_fd >= 0)
		lines->shared = dwarf_file_open(shared_fd, &lines->fault);
	lines->dwarf = dwarf_file_open(fd, &lines->fault);
	if (!lines->dwarf)
		return lines;
	if (lines->shared)
		dwarf_setalt(lines->dwarf, lines->shared);
	index_units(lines);
	return lines;
}

const char *dwarf_lines_fault(const struct dwarf_lines *lines)
{
	return lines->fault;
}

bool dwarf_lines_are_split(const struct dwarf_lines *lines)
{
	return lines->split;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	hash_map_for_each(entry, &lines->functions) {
		struct code_index *index = entry->pointer;

		vector_free(&index->ranges);
	}
	hash_map_free_with_pointers(&lines->functions);
	hash_map_free_with_pointers(&lines->names);
	vector_free(&lines->units.ranges);
	buffer_free(&lines->path);
	dwarf_file_close(lines->dwarf);
	dwarf_file_close(lines->shared);
	free(lines);
}
