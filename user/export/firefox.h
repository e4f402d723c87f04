/* The Firefox Profiler's processed format, in which tables are objects of columns. */
#pragma once

#include "export/stack_table.h"
#include "export/tracks.h"
#include "format/json.h"

enum {
	MS_DECIMALS = 6,
};

enum firefox_category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_WAITING,
	CATEGORY_RUNNABLE,
	CATEGORY_ZONE,
	CATEGORY_PATH,
	CATEGORY_LOSS,
	CATEGORY_COUNT,
};

struct firefox {
	const struct selection *selection;
	struct json json;
	struct stack_table stacks;
	struct interner strings;
};

/* The text's index among the profile's strings. It must stay where it is. */
uint32_t firefox_string(struct firefox *firefox, const char *text);

/* Writes a column of `count` rows; `write_cell` may use the variable `row`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it takes a statement. */
#define FIREFOX_COLUMN(json, key, count, write_cell)       \
	do {                                               \
		json_open_array(json, key);                \
		for (size_t row = 0; row < (count); row++) \
			write_cell;                        \
		json_close_array(json);                    \
	} while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* How the markers' data is shown. */
void firefox_write_marker_schemas(struct json *json);

/* A thread's waits, zones and marks. The capture's losses go with one thread. */
void firefox_write_markers(struct firefox *firefox, uint32_t number, bool with_losses);
