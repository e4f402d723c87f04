/* The addresses of functions, inlined calls and source lines. */
#include <fnmatch.h>

#include "binary/dwarf_file.h"
#include "script/dwarf/reader.h"

struct place {
	struct instance *instance;
	uint64_t address;
	uint64_t line;
};

struct search {
	struct reader *reader;
	const struct place_query *query;
	VECTOR(struct place) places;
	/* From an instance and a line to its place's index plus one. */
	struct hash_map indexes;
};

static bool has_name(const struct search *search, struct instance *instance)
{
	const char *pattern = search->query->name;
	const char *plain;

	if (!strcmp(pattern, "*"))
		return true;
	plain = dwarf_diename(&instance->die);
	/* Qualifying every name would take most of the time. */
	if (!plain || (!strpbrk(pattern, "*?[") &&
		       !memmem(pattern, strlen(pattern), plain, strcspn(plain, "<"))))
		return false;
	plain = qualified_name(search->reader, &instance->die);
	return !strcmp(pattern, plain) || !fnmatch(pattern, plain, 0);
}

static uint64_t first_line_of(struct instance *instance)
{
	return die_number(&instance->die, DW_AT_decl_line, 0);
}

/* gcc splits a function and may inline the rest back, as a call from the function's own heading. */
static bool is_split_off(struct instance *instance)
{
	Dwarf_Die *die = &instance->die;

	return instance->caller &&
	       die_origin(die).addr == die_origin(&instance->caller->die).addr &&
	       die_number(die, DW_AT_call_line, 0) == first_line_of(instance) &&
	       die_number(die, DW_AT_call_column, 0) == die_number(die, DW_AT_decl_column, 0);
}

/* A line may have code in many places. This keeps the first that is not in a cold part, which lies
 * before the function. */
static void add_place(struct search *search, struct place place)
{
	uint64_t key = pair_key(place.instance->number, place.line);
	size_t known = hash_map_get(&search->indexes, key);
	struct instance *function = place.instance;

	while (function->caller)
		function = function->caller;
	if (!known || !search->places.items) {
		vector_push(&search->places, place);
		hash_map_set(&search->indexes, key, search->places.count);
	} else if (search->places.items[known - 1].address < function->entry &&
		   place.address >= function->entry) {
		search->places.items[known - 1] = place;
	}
}

static void add_entry(struct search *search, struct instance *instance)
{
	if (!is_split_off(instance))
		add_place(search,
			  (struct place){ instance, instance->entry, first_line_of(instance) });
}

/* An address belongs to each call that is inlined there. The line is in the one that starts last
 * before it. */
static struct instance *owner_of_line(struct reader *reader, uint64_t address, const char *path,
				      uint64_t line)
{
	struct instance *owner = NULL;

	for (struct instance *at = instance_at(reader, address); at; at = at->caller) {
		AUTO_FREE char *file = declaring_file(&at->die);

		if (!strcmp(basename(file), basename(path)) && first_line_of(at) <= line &&
		    (!owner || first_line_of(at) > first_line_of(owner)))
			owner = at;
	}
	return owner;
}

static void consider_row(struct search *search, struct source_unit *unit, Dwarf_Line *row)
{
	const struct place_query *query = search->query;
	bool is_statement = false, is_end = true;
	AUTO_FREE char *path = NULL;
	struct instance *owner;
	Dwarf_Addr address;
	uint64_t counted;
	int line = 0;

	dwarf_linebeginstatement(row, &is_statement);
	dwarf_lineendsequence(row, &is_end);
	dwarf_lineno(row, &line);
	counted = line;
	if (!is_statement || is_end || line <= 0 || dwarf_lineaddr(row, &address) ||
	    (!query->is_relative && (counted < query->first_line || counted > query->last_line)))
		return;
	path = path_in_unit(&unit->die, dwarf_linesrc(row, NULL, NULL));
	if (!path_matches(query->file, path) || unit_at(search->reader, address) != unit)
		return;
	owner = owner_of_line(search->reader, address, path, line);
	if (!owner || !has_name(search, owner) ||
	    (query->is_relative && counted - first_line_of(owner) != query->first_line))
		return;
	if (query->wants_lines)
		add_place(search, (struct place){ owner, address, line });
	else
		add_entry(search, owner);
}

static void search_lines(struct search *search, struct source_unit *unit)
{
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(&unit->die, &rows, &count))
		return;
	for (size_t index = 0; index < count; index++)
		consider_row(search, unit, dwarf_onesrcline(rows, index));
}

static void search_unit(struct search *search, struct source_unit *unit)
{
	const struct place_query *query = search->query;

	index_instances(search->reader, unit);
	vector_for_each(instance, &unit->instances) {
		AUTO_FREE char *file = NULL;

		if (!has_name(search, *instance))
			continue;
		if (query->last_line || query->is_relative) {
			dwarf_file_hide_discarded_rows(&unit->die);
			search_lines(search, unit);
			return;
		}
		file = *query->file ? declaring_file(&(*instance)->die) : NULL;
		if ((!file || path_matches(query->file, file)) &&
		    unit_at(search->reader, (*instance)->entry) == unit)
			add_entry(search, *instance);
	}
}

void put_places(struct reader *reader, const struct place_query *query, struct buffer *out)
{
	struct search search = { .reader = reader, .query = query };

	vector_for_each(unit, &reader->units)
		search_unit(&search, *unit);
	vector_for_each(place, &search.places) {
		Dwarf_Die *die = &place->instance->die;
		bool needs_file = place->instance->caller || query->wants_lines;
		AUTO_FREE char *file = needs_file ? declaring_file(die) : NULL;

		buffer_append_varint(out, place->address);
		buffer_append_varint(out, place->instance->number);
		buffer_append_varint(out, place->instance->caller != NULL);
		buffer_append_sized_text(out, qualified_name(reader, die));
		buffer_append_sized_text(out, file ? file : "");
		buffer_append_varint(out, place->line);
	}
	vector_free(&search.places);
	hash_map_free(&search.indexes);
}
