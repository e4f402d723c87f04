/* Internal to this folder, whose code runs only in the confined child. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/arena.h"
#include "base/hash_map.h"
#include "lang/environment.h"
#include "script/dwarf/protocol.h"

enum {
	/* Bounds each walk of DIEs that may refer to themselves. */
	MAX_DIE_DEPTH = 64,
	WORD_BYTES = 8,
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define die_for_each_child(child, parent)                                                  \
	for (Dwarf_Die child, *child##_more = dwarf_child(parent, &child) ? NULL : &child; \
	     child##_more; child##_more = dwarf_siblingof(&child, &child) ? NULL : &child)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A function that has code, or one inlined call. */
struct instance {
	Dwarf_Die die;
	uint32_t number;
	/* What it is inlined into, or NULL. */
	struct instance *caller;
	uint64_t entry;
	/* Its ranges lie between these. */
	uint64_t low, high;
};

struct source_unit {
	Dwarf_Die die;
	bool is_indexed;
	/* Callers come before what is inlined into them. */
	VECTOR(struct instance *) instances;
};

struct unit_range {
	uint64_t start, end;
	struct source_unit *unit;
};

struct numbered_type {
	Dwarf_Die die;
	/* Of an array: how many of its dimensions have been indexed. */
	uint32_t dimension;
};

struct reader {
	VECTOR(struct source_unit *) units;
	VECTOR(struct unit_range) ranges;
	VECTOR(struct instance *) instances;
	VECTOR(struct numbered_type) types;
	/* These go by the address of a DIE. */
	struct hash_map type_numbers;
	struct hash_map names;
	/* From a hash of what was looked for in all units, to a DIE with or without an address. */
	struct hash_map definitions;
	struct arena arena;
};

struct expression {
	uint32_t count;
	struct {
		enum dwarf_step kind;
		int64_t number;
	} steps[DWARF_MAX_STEPS];
};

struct piece {
	uint32_t offset;
	uint32_t bytes;
	bool is_in_memory;
	struct expression expression;
};

struct whereabouts {
	/* Why it cannot be read, or NULL. */
	const char *problem;
	/* It uses the frame, or a register in which no argument arrives. */
	bool needs_prologue;
	uint32_t count;
	struct piece pieces[DWARF_MAX_PIECES];
};

/* units.c */

void index_units(struct reader *reader, Dwarf *dwarf);
void index_instances(struct reader *reader, struct source_unit *unit);
struct source_unit *unit_at(const struct reader *reader, uint64_t address);
/* The innermost one, or NULL. */
struct instance *instance_at(struct reader *reader, uint64_t address);

/* These also look in the DIE's declaration and abstract origin. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t fallback);
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
/* The DIE that has no abstract origin itself. */
Dwarf_Die die_origin(Dwarf_Die *die);
bool die_is_c_or_cxx(Dwarf_Die *die);

/* With its namespaces and classes, as its symbol would be demangled. */
const char *qualified_name(struct reader *reader, Dwarf_Die *die);

/* The absolute path of its declaration's file, or "". The caller frees these. */
char *declaring_file(Dwarf_Die *die);
char *path_in_unit(Dwarf_Die *unit, const char *file);
/* An empty pattern matches all, and any other the path's last components. */
bool path_matches(const char *pattern, const char *path);

struct wanted_definition {
	const char *name;
	/* A variable's file pattern; NULL for a type. */
	const char *file;
	/* A typedef will not do. */
	bool is_tagged;
};

/* `first` is the unit to try first, or NULL. */
bool find_definition(struct reader *reader, struct source_unit *first,
		     struct wanted_definition wanted, Dwarf_Die *found);

/* places.c */

struct place_query {
	const char *name;
	const char *file;
	/* Both are 0 if any line will do. */
	uint64_t first_line, last_line;
	bool is_relative;
	bool wants_lines;
};

void put_places(struct reader *reader, const struct place_query *query, struct buffer *out);

/* types.c */

uint32_t type_number(struct reader *reader, Dwarf_Die *type);
/* That of the DIE's DW_AT_type. */
uint32_t type_number_of(struct reader *reader, Dwarf_Die *die);
/* The DIE's type without typedefs and qualifiers, and defined if any unit defines it. */
bool plain_type_of(struct reader *reader, Dwarf_Die *die, Dwarf_Die *type);
bool is_aggregate(Dwarf_Die *type);
uint64_t type_bytes(Dwarf_Die *type);
/* Of a data member or a base class; false for any other DIE, and for a virtual base. */
bool member_bit_offset(struct reader *reader, Dwarf_Die *member, uint64_t *offset);
void put_description(struct reader *reader, uint64_t number, struct buffer *out);
void put_members(struct reader *reader, uint64_t number, struct buffer *out);

/* locations.c */

struct code_position {
	/* The function whose frame it is, or NULL. */
	Dwarf_Die *function;
	uint64_t address;
	/* Of that function, or of an inlined call. */
	bool is_entry;
	bool is_before_prologue;
};

#define OPTIMIZED_OUT "it is optimized out here"

void locate(Dwarf_Die *variable, const struct code_position *position, struct whereabouts *found);
void expression_add(struct expression *expression, enum dwarf_step kind, int64_t number);

/* convention.c: where the C calling convention puts each parameter in turn. */

struct convention {
	uint32_t integers;
	uint32_t floats;
	uint64_t stack_bytes;
	/* A parameter could not be classified, so the later ones are unknown too. */
	bool is_lost;
};

bool is_argument_register(uint64_t number);
struct convention convention_begin(struct reader *reader, Dwarf_Die *function);
void convention_next(struct reader *reader, struct convention *convention, Dwarf_Die *parameter,
		     struct whereabouts *found);

/* variables.c */

void put_variables(struct reader *reader, struct instance *instance, uint64_t address,
		   bool is_clone, struct buffer *out);
void put_global(struct reader *reader, Dwarf_Die *die, struct buffer *out);
