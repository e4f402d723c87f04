/* A file's units, the functions in each, and names. */
#include <fnmatch.h>

#include "base/text.h"
#include "binary/demangle.h"
#include "script/dwarf/reader.h"

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t fallback)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? fallback
										      : number;
}

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
	Dwarf_Attribute found;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), target);
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die;
	Dwarf_Die next;

	for (int step = 0; step < MAX_DIE_DEPTH && dwarf_hasattr(&origin, DW_AT_abstract_origin) &&
			   die_follow(&origin, DW_AT_abstract_origin, &next);
	     step++)
		origin = next;
	return origin;
}

static int language_of(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

static bool is_c(int language)
{
	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

bool die_is_c_or_cxx(Dwarf_Die *die)
{
	int language = language_of(die);

	return is_c(language) || language == DW_LANG_C_plus_plus ||
	       language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14;
}

/* Every unit with a copy of a template covers the one that the linker kept: the first unit's. */
static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *one = left, *other = right;

	if (one->start != other->start)
		return COMPARE(one->start, other->start);
	return COMPARE((uintptr_t)other->unit->die.addr, (uintptr_t)one->unit->die.addr);
}

void index_units(struct reader *reader, Dwarf *dwarf)
{
	Dwarf_Die die;

	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL);) {
		struct unit_range range = { .unit = arena_allocate(&reader->arena,
								   sizeof(*range.unit)) };
		Dwarf_Addr base;

		if (!die.addr)
			continue;
		range.unit->die = die;
		vector_push(&reader->units, range.unit);
		/* The linker leaves the code that it discarded at address 0. */
		for (ptrdiff_t next = 0;
		     (next = dwarf_ranges(&die, next, &base, &range.start, &range.end)) > 0;) {
			if (range.start && range.start < range.end)
				vector_push(&reader->ranges, range);
		}
	}
	vector_sort(&reader->ranges, compare_ranges);
}

struct source_unit *unit_at(const struct reader *reader, uint64_t address)
{
	size_t after = vector_count_up_to(&reader->ranges, start, address);

	return after && reader->ranges.items[after - 1].end > address
		       ? reader->ranges.items[after - 1].unit
		       : NULL;
}

static struct instance *add_instance(struct reader *reader, struct source_unit *unit,
				     Dwarf_Die *die, struct instance *caller)
{
	struct instance found = { *die, reader->instances.count + 1, caller, .low = UINT64_MAX };
	struct instance *kept;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		found.entry = found.entry ? found.entry : start;
		found.low = MIN(found.low, start);
		found.high = MAX(found.high, end);
	}
	if (!found.entry)
		return NULL;
	if (!dwarf_entrypc(die, &start) && start)
		found.entry = start;
	kept = arena_allocate(&reader->arena, sizeof(*kept));
	*kept = found;
	vector_push(&reader->instances, kept);
	vector_push(&unit->instances, kept);
	return kept;
}

static void add_instances(struct reader *reader, struct source_unit *unit, Dwarf_Die *parent,
			  struct instance *caller, int depth)
{
	bool has_methods = !is_c(language_of(parent));

	die_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);
		struct instance *inner = caller;

		if (tag == DW_TAG_subprogram)
			inner = add_instance(reader, unit, &child, NULL);
		else if (tag == DW_TAG_inlined_subroutine && caller)
			inner = add_instance(reader, unit, &child, caller);
		else if (tag != DW_TAG_lexical_block && tag != DW_TAG_namespace &&
			 tag != DW_TAG_module && !(has_methods && is_aggregate(&child)))
			continue;
		if (depth < 4 * MAX_DIE_DEPTH && dwarf_haschildren(&child))
			add_instances(reader, unit, &child, inner, depth + 1);
	}
}

void index_instances(struct reader *reader, struct source_unit *unit)
{
	if (!unit->is_indexed && dwarf_tag(&unit->die) == DW_TAG_compile_unit &&
	    language_of(&unit->die) != DW_LANG_Mips_Assembler)
		add_instances(reader, unit, &unit->die, NULL, 0);
	unit->is_indexed = true;
}

struct instance *instance_at(struct reader *reader, uint64_t address)
{
	struct source_unit *unit = unit_at(reader, address);
	struct instance *found = NULL;

	if (!unit)
		return NULL;
	index_instances(reader, unit);
	vector_for_each(each, &unit->instances) {
		struct instance *instance = *each;

		if (address >= instance->low && address < instance->high &&
		    instance->caller == found && dwarf_haspc(&instance->die, address) > 0)
			found = instance;
	}
	return found;
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

static char *name_with_scopes(Dwarf_Die *die)
{
	Dwarf_Die declaration = die_origin(die);
	AUTO_FREE Dwarf_Die *scopes = NULL;
	struct buffer name = { 0 };
	Dwarf_Die specified;
	int count = 0;

	if (die_follow(&declaration, DW_AT_specification, &specified))
		declaration = specified;
	if (!is_c(language_of(die)))
		count = dwarf_getscopes_die(&declaration, &scopes);
	/* The last is the unit, and the first the DIE itself. */
	for (int index = count - 2; index > 0; index--) {
		const char *part = dwarf_diename(&scopes[index]);

		if (part || dwarf_tag(&scopes[index]) == DW_TAG_namespace)
			buffer_printf(&name, "%s::", part ? part : "(anonymous namespace)");
	}
	buffer_printf(&name, "%s", dwarf_diename(die) ? dwarf_diename(die) : "");
	return buffer_text(&name);
}

const char *qualified_name(struct reader *reader, Dwarf_Die *die)
{
	uintptr_t key = (uintptr_t)die_origin(die).addr;
	char *name = hash_map_get_pointer(&reader->names, key);
	const char *linked;

	if (name)
		return name;
	linked = is_aggregate(die) ? NULL : text_of(die, DW_AT_linkage_name);
	/* In C a linkage name is an alias, such as glibc's __GI_ ones. */
	name = linked && (text_starts_with(linked, "_Z") || text_starts_with(linked, "_R"))
		       ? demangle(linked)
		       : name_with_scopes(die);
	hash_map_set_pointer(&reader->names, key, name);
	return name;
}

char *path_in_unit(Dwarf_Die *unit, const char *file)
{
	const char *directory = text_of(unit, DW_AT_comp_dir);

	if (!file || *file == '/' || !directory || text_starts_with(file, directory))
		return must_strdup(file ? file : "");
	return must_format("%s/%s", directory, file + (text_starts_with(file, "./") ? 2 : 0));
}

/* libdw 0.188's dwarf_decl_file() takes file 0, which clang uses in DWARF 5, for none. */
char *declaring_file(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL))
		return must_strdup("");
	return path_in_unit(&unit, dwarf_filesrc(files, index, NULL, NULL));
}

bool path_matches(const char *pattern, const char *path)
{
	AUTO_FREE char *ending = must_format("*/%s", pattern);

	return !*pattern || !fnmatch(pattern, path, 0) || !fnmatch(ending, path, 0);
}

static bool is_definition(Dwarf_Die *die, const struct wanted_definition *wanted)
{
	int tag = dwarf_tag(die);
	AUTO_FREE char *file = NULL;

	if (!wanted->file)
		return !dwarf_hasattr(die, DW_AT_declaration) &&
		       (is_aggregate(die) || tag == DW_TAG_enumeration_type ||
			(!wanted->is_tagged && (tag == DW_TAG_typedef || tag == DW_TAG_base_type)));
	if (tag != DW_TAG_variable ||
	    (!dwarf_hasattr(die, DW_AT_location) && !dwarf_hasattr(die, DW_AT_const_value)))
		return false;
	file = *wanted->file ? declaring_file(die) : NULL;
	return !file || path_matches(wanted->file, file);
}

/* `rest` is what the scopes so far have left of the wanted name. */
static bool find_within(struct reader *reader, Dwarf_Die *scope, const char *rest,
			const struct wanted_definition *wanted, int depth, Dwarf_Die *found)
{
	die_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);
		const char *name;

		if (tag != DW_TAG_namespace && (tag == DW_TAG_variable) != (wanted->file != NULL))
			continue;
		name = dwarf_diename(&child);
		if (!name && tag == DW_TAG_namespace && depth < MAX_DIE_DEPTH &&
		    find_within(reader, &child, rest, wanted, depth + 1, found))
			return true;
		if (!name && tag == DW_TAG_namespace)
			name = "(anonymous namespace)";
		if (!name)
			continue;
		/* A member or a namespace's variable is defined apart from its declaration. */
		if (wanted->file && dwarf_hasattr(&child, DW_AT_specification)
			    ? text_ends_with(wanted->name, name) &&
				      !strcmp(qualified_name(reader, &child), wanted->name)
			    : !strcmp(rest, name)) {
			*found = child;
			if (is_definition(&child, wanted))
				return true;
		}
		if (text_starts_with(rest, name) && text_starts_with(rest + strlen(name), "::") &&
		    depth < MAX_DIE_DEPTH &&
		    find_within(reader, &child, rest + strlen(name) + 2, wanted, depth + 1, found))
			return true;
	}
	return false;
}

bool find_definition(struct reader *reader, struct source_unit *first,
		     struct wanted_definition wanted, Dwarf_Die *found)
{
	uint64_t seed =
		wanted.file ? hash_bytes(wanted.file, strlen(wanted.file), 2) : wanted.is_tagged;
	uint64_t key = hash_bytes(wanted.name, strlen(wanted.name), seed);
	Dwarf_Die *known = hash_map_get_pointer(&reader->definitions, key);

	if (first && find_within(reader, &first->die, wanted.name, &wanted, 0, found))
		return true;
	if (!known) {
		known = arena_allocate(&reader->arena, sizeof(*known));
		hash_map_set_pointer(&reader->definitions, key, known);
		for (size_t index = 0; index < reader->units.count && !known->addr; index++) {
			if (find_within(reader, &reader->units.items[index]->die, wanted.name,
					&wanted, 0, found))
				*known = *found;
		}
	}
	*found = *known;
	return known->addr;
}
