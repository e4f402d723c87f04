/* One page of `top`: a question put to the window, and the sorted rows that answer it. */
#pragma once

#include "base/text.h"
#include "top/slices.h"

enum top_tab {
	TOP_FUNCTIONS,
	TOP_WAITS,
	TOP_THREADS,
	TOP_TAB_COUNT,
};

enum {
	TOP_MAX_NUMBERS = 6,
	TOP_MAX_CHAIN = 64,
};

struct top_query {
	enum top_tab tab;
	/* 0 for all. */
	uint32_t thread_id;
	/* If there are any: the callers of this chain of functions, which starts at the callee. */
	uint64_t chain[TOP_MAX_CHAIN];
	size_t chain_length;
	/* Of the waits, if there is a chain. */
	enum wait_kind kind;
	/* A column of numbers, or one more for the name. */
	size_t sort_column;
	bool reversed;
};

/* Its texts may hold any bytes, and last as long as the table and the window's slices. */
struct top_row {
	/* The same from one refresh to the next. */
	uint64_t key;
	uint64_t numbers[TOP_MAX_NUMBERS];
	const char *name;
	const char *remark;

	/* What to add to the query to look inside the row; unused functions are 0. */
	uint64_t functions[SITE_DEPTH];
	uint32_t thread_id;
	enum wait_kind kind;
};

enum top_unit {
	UNIT_SHARE_OF_ALL,
	UNIT_SHARE_OF_TIME,
	UNIT_DURATION,
	UNIT_COUNT,
	UNIT_ID,
};

struct top_columns {
	size_t number_count;
	struct {
		const char *title;
		enum top_unit unit;
	} numbers[TOP_MAX_NUMBERS];
	const char *name_title;
	const char *remark_title;
	bool names_functions;
};

/* A zeroed one is empty. */
struct top_table {
	const struct top_columns *columns;
	VECTOR(struct top_row) rows;
	/* What the two kinds of share are of. */
	uint64_t all_ns;
	uint64_t window_ns;
	struct arena arena;
};

/* Replaces the table's contents. */
void top_table_build(struct top_table *table, const struct top_window *window,
		     const struct top_query *query);

struct short_text top_table_cell(const struct top_table *table, const struct top_row *row,
				 size_t column);

/* Makes the query ask for a row's callers, or a thread's functions. Returns false if the row has
 * nothing inside. */
bool top_query_enter(struct top_query *query, const struct top_row *row);

void top_table_free(struct top_table *table);
