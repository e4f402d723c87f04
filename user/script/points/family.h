/* Helpers for a family's file: the forms of its points, their variables, and their programs. */
#pragma once

#include "script/points/probed_file.h"
#include "script/programs.h"

#define PROCESS "process{,(PID),(\"PATH\")}"
#define USER_CODE PROCESS "{,.library(\"NAME\")}"

enum {
	MAX_COMPONENTS = 8,
};

/* A pattern that has one of a family's shapes. Its components' names have no wildcards left. */
struct match {
	struct points *points;
	const struct point_family *family;
	struct point_component components[MAX_COMPONENTS];
	size_t count;
	struct point_list *found;
};

/* Adds the points. Fails as environment.find_points does. */
typedef int point_finder(const struct match *match, struct error *err);

struct point_form {
	/* Braces expand as in a shell. An argument in quotes is a string, any other a number. */
	const char *shapes;
	point_finder *find;
};

/* NULL if there is no such component, or it has no argument. */
const struct ir_constant *match_argument(const struct match *match, const char *component);
bool match_has(const struct match *match, const char *component);

/* Adds a copy of `point`, and returns it. Its name is the match's, with `symbol` as the argument of
 * the component `filled`, which may be NULL. */
struct point *match_add(const struct match *match, const struct point *point, const char *filled);

bool has_wildcard(const char *pattern);

/* The argument of `function` without any @FILE, which the caller frees. NULL if the file matters.
 */
char *function_pattern(const struct match *match, struct error *err);

/* Matches a name against a glob, and records the nearest miss for suggestions. */
bool name_matches(struct nearest *pattern, const char *name);

/* processes.c */

/* The selectors of a match that has a `process` component. */
int select_process(const struct match *match, uint32_t *selectors, struct error *err);

/* For such a match: the live process that it selects, or 0. */
pid_t selected_pid(const struct match *match);

/* The executable of that process, or else of the command; NULL if there is none. */
const struct probed_file *selected_program(const struct match *match);

/* The files whose code it means, and the selectors for a probe in them. */
int select_files(const struct match *match, struct probed_file_list *found, uint32_t *selectors,
		 struct error *err);

/* variables.c */

void add_constant_variable(struct context_variable_list *found, const char *name, const char *text);
void add_event_variable(struct context_variable_list *found, const char *name, uint32_t type,
			enum event_value value);

/* $arg1 for an index of 0, and so on. */
void add_numbered_argument(struct context_variable_list *found, uint32_t index, uint32_t type);
void add_kernel_parameter(struct points *points, struct context_variable_list *found,
			  const struct c_member *parameter, uint32_t slot);

/* Whether the symbol is a compiler's copy of a function, whose arguments may differ. */
bool names_clone(const char *symbol);
/* Whether it calls int_arg() or one of its kin. */
bool handler_reads_by_position(const struct ir_handler *handler);

/* kernel_config.c */

uint64_t kernel_tick_hz(struct points *points);

/* "y", "m", a value, or "". */
const char *kernel_config_value(struct points *points, const char *option);
