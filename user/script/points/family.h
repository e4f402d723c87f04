/* A family of probe points is a row of the table in points.c, and the function that it names. */
#pragma once

#include "script/points/probed_file.h"

enum {
	MAX_COMPONENTS = 8,
};

/* A pattern that has one of a family's shapes. Its components' names have no wildcards left. */
struct match {
	struct points *points;
	struct point_component components[MAX_COMPONENTS];
	size_t count;
	struct point_list *found;
};

/* Adds the points. Fails as environment.find_points does. */
typedef int point_finder(const struct match *match, struct error *err);

/* NULL if there is no such component, or it has no argument. */
const struct ir_constant *match_argument(const struct match *match, const char *component);
bool match_has(const struct match *match, const char *component);

/* Adds a copy of `point`, and returns it. It is named as the match, but for `symbol` in place of
 * the argument of the component `filled`, which may be NULL. */
struct point *match_add(const struct match *match, const struct point *point, const char *filled);

bool has_wildcard(const char *pattern);

/* The argument of `function` without any @FILE, which the caller frees. NULL if the file matters.
 */
char *function_pattern(const struct match *match, struct error *err);

/* Tries a name against a glob, and keeps the nearest miss in mind. */
bool name_matches(struct nearest *pattern, const char *name);

point_finder find_phase;
point_finder find_timer;
point_finder find_profile;
point_finder find_named_perf_event;
point_finder find_numbered_perf_event;
point_finder find_lifecycle;
point_finder find_syscall;
point_finder find_tracepoint;
point_finder find_kernel_function;
point_finder find_user_function;
point_finder find_user_address;
point_finder find_mark;

/* The selectors of a match that has a `process` component. */
int select_process(const struct match *match, uint32_t *selectors, struct error *err);

/* For the same: the live process that it is about, or 0. */
pid_t selected_pid(const struct match *match);

/* The files whose code it means, and the selectors for a probe in them. */
int select_files(const struct match *match, struct probed_file_list *found, uint32_t *selectors,
		 struct error *err);

void list_kernel_parameters(struct points *points, const struct point *point,
			    struct context_variable_list *found);

/* "y", "m", a value, or "". */
const char *kernel_config_value(struct points *points, const char *option);
