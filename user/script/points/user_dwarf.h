/* A probed file's DWARF, as a confined child reads it. Its answers are not trusted. */
#pragma once

#include "script/points/probed_file.h"

/* Set in the number of a type that comes from DWARF, and in no kernel type's. */
#define USER_TYPE_BIT 0x80000000U

#define MAY_DROP_RESULT "the compiler may have dropped the result; returnval() gives the register"

/* `function@file:line`, taken apart. */
struct source_pattern {
	const char *name;
	/* "" for any. */
	const char *file;
	/* Both are 0 if no line is given. */
	uint64_t first_line, last_line;
	/* `+N` lines after the function's first. */
	bool is_relative;
};

struct source_place {
	uint64_t address;
	/* The child's number for the function or the inlined call. */
	uint32_t instance;
	bool is_inlined;
	const char *function;
	/* "" for a function that is not inlined. */
	const char *file;
	uint32_t line;
};

struct source_place_list {
	VECTOR(struct source_place) places;
};

/* Whether it has DWARF that needs neither a download nor decompressing. */
bool user_dwarf_is_at_hand(struct points *points, const struct probed_file *file);

/* The entries of the functions and inlined calls that match, or with `wants_lines` the lines. Fails
 * with ENOENT if the file has no DWARF. */
int user_dwarf_find_places(struct points *points, const struct probed_file *file,
			   const struct source_pattern *pattern, bool wants_lines,
			   struct source_place_list *found, struct error *err);

/* Adds a point's parameters and locals, or its $return. Returns false if DWARF does not say what
 * those are. */
bool user_dwarf_list_variables(struct points *points, const struct point *point,
			       struct context_variable_list *found);

/* These are as in struct environment. */
int user_dwarf_find_type(void *points, const struct probe_point *base, const char *name,
			 const char *path, uint32_t *type, struct error *err);
int user_dwarf_find_variable(void *points, const struct probe_point *base, const char *name,
			     const char *path, struct context_variable *found, struct error *err);
struct c_type user_dwarf_describe(struct points *points, uint32_t type);
void user_dwarf_list_members(struct points *points, uint32_t type, struct c_member_list *found);

bool is_user_type(uint32_t type);

/* Ends the children, and forgets the types. */
void user_dwarf_close(struct points *points);
