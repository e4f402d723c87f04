#include "top/table.h"

#include <stdio.h>

#include "report/names.h"

enum {
	MOST_PLACE_WIDTH = 160,
};

static const struct top_columns function_columns = { 2,
						     { { "SELF", UNIT_SHARE_OF_ALL },
						       { "TOTAL", UNIT_SHARE_OF_ALL } },
						     "FUNCTION",
						     "MODULE",
						     true };
static const struct top_columns caller_columns = {
	2, { { "SHARE", UNIT_SHARE_OF_ALL }, { "TIME", UNIT_DURATION } }, "CALLER", "MODULE", true
};
static const struct top_columns wait_columns = {
	2, { { "TIME", UNIT_DURATION }, { "COUNT", UNIT_COUNT } }, "WAIT", "WOKEN BY", false
};
static const struct top_columns thread_columns = {
	6,
	{ { "CPU", UNIT_SHARE_OF_TIME },
	  { "RUNNABLE", UNIT_SHARE_OF_TIME },
	  { "WAITING", UNIT_SHARE_OF_TIME },
	  { "SWITCHES", UNIT_COUNT },
	  { "PID", UNIT_ID },
	  { "TID", UNIT_ID } },
	"THREAD",
	NULL,
	false,
};

struct builder {
	struct top_table *table;
	const struct top_query *query;
	const struct top_slice *slice;
	/* By key: a row's index, plus one. */
	struct hash_map rows;
	/* By a row's key: the last activity that counted in its total, since a function may recur.
	 */
	struct hash_map counted_in;
	struct wait_table waits;
	struct sites sites;
};

/* A new one has no name. */
static struct top_row *row_for(struct builder *builder, uint64_t key)
{
	struct top_table *table = builder->table;

	if (!hash_map_get(&builder->rows, key)) {
		vector_push(&table->rows, (struct top_row){ .key = key, .remark = "" });
		hash_map_set(&builder->rows, key, table->rows.count);
	}
	return &table->rows.items[hash_map_get(&builder->rows, key) - 1];
}

/* Past the stack's end, a blank whose key is 0. */
static const struct top_function *function_at(const struct builder *builder,
					      const struct top_activity *activity, size_t depth)
{
	static const struct top_function blank = { 0, "[none]", "" };
	const struct top_slice *slice = builder->slice;

	if (depth >= activity->depth)
		return &blank;
	return &slice->functions.items[slice->frames.items[activity->first_frame + depth]];
}

static struct top_row *row_for_function(struct builder *builder,
					const struct top_function *function)
{
	struct top_row *row = row_for(builder, function->key);

	row->name = function->name;
	row->remark = function->module;
	row->functions[0] = function->key;
	row->kind = builder->query->kind;
	return row;
}

static void add_to_functions(struct builder *builder, const struct top_activity *activity)
{
	builder->table->all_ns += activity->ns;
	for (size_t depth = 0; depth < MAX(activity->depth, 1); depth++) {
		struct top_row *row =
			row_for_function(builder, function_at(builder, activity, depth));

		row->numbers[0] += depth ? 0 : activity->ns;
		if (hash_map_get_pointer(&builder->counted_in, row->key) != activity)
			row->numbers[1] += activity->ns;
		hash_map_set_pointer(&builder->counted_in, row->key, (void *)activity);
	}
}

static bool has_chain_at(const struct builder *builder, const struct top_activity *activity,
			 size_t depth)
{
	for (size_t link = 0; link < builder->query->chain_length; link++) {
		if (function_at(builder, activity, depth + link)->key !=
		    builder->query->chain[link])
			return false;
	}
	return true;
}

/* Of a function that recurs, the outermost call counts, so that its real callers show. */
static void add_to_callers(struct builder *builder, const struct top_activity *activity)
{
	const struct top_query *query = builder->query;
	size_t depth = activity->is_wait ? 1 : activity->depth;
	struct top_row *row;

	if (activity->is_wait && activity->wait.at.kind != query->kind)
		return;
	while (depth && !has_chain_at(builder, activity, depth - 1))
		depth--;
	if (!depth)
		return;
	row = row_for_function(builder,
			       function_at(builder, activity, depth - 1 + query->chain_length));
	row->numbers[0] += activity->ns;
	row->numbers[1] += activity->ns;
	builder->table->all_ns += activity->ns;
}

static void add_to_waits(struct builder *builder, const struct top_activity *activity)
{
	const struct sites *from = &builder->slice->sites;
	struct wait wait = activity->wait;
	const struct site *site;
	struct top_row *row;

	wait.at.site = sites_add_functions(&builder->sites, from, wait.at.site);
	if (wait.waker.thread.name)
		wait.waker.thread.name = interner_add_text(
			&builder->sites.names, sites_text(from, wait.waker.thread.name));
	wait.resource =
		sites_add_named_resource(&builder->sites, sites_resource(from, wait.resource));
	wait_table_add(&builder->waits, &wait,
		       &(struct wait_sum){ activity->ns, activity->count, 0 });
	row = row_for(builder, pair_key(wait.at.kind, wait.at.site));
	site = sites_get(&builder->sites, wait.at.site);
	for (int depth = 0; depth < SITE_DEPTH && site->functions[depth]; depth++)
		row->functions[depth] = function_at(builder, activity, depth)->key;
}

static void name_waits(struct builder *builder)
{
	struct arena *arena = &builder->table->arena;

	wait_table_finish(&builder->waits);
	vector_for_each(wait, &builder->waits) {
		struct top_row *row = row_for(builder, pair_key(wait->at.kind, wait->at.site));
		AUTO_BUFFER struct buffer name = { 0 };

		buffer_printf(&name, "%-10s ", wait_kind_names[wait->at.kind]);
		append_wait_place(&name, &builder->sites, &wait->at, MOST_PLACE_WIDTH);
		/* Sites are numbered anew at each refresh. */
		row->key = hash_bytes(name.items, name.count, 0);
		if (resource_is_telling(&builder->sites, wait)) {
			buffer_printf(&name, ", ");
			append_resource(&name, &builder->sites, wait, MOST_PLACE_WIDTH);
		}
		row->name = arena_copy_text(arena, buffer_text(&name));
		row->kind = wait->at.kind;
		row->numbers[0] = wait->sum.ns;
		row->numbers[1] = wait->sum.count;
		if (chief_is_known(&wait->waker))
			row->remark = arena_copy_text(
				arena, waker_name(&builder->sites, &wait->waker.party));
	}
}

static void add_activities(struct builder *builder)
{
	const struct top_query *query = builder->query;

	vector_for_each(activity, &builder->slice->activities) {
		if (activity->is_wait != (query->tab == TOP_WAITS) ||
		    (query->thread_id && activity->thread_id != query->thread_id))
			continue;
		if (query->chain_length)
			add_to_callers(builder, activity);
		else if (activity->is_wait)
			add_to_waits(builder, activity);
		else
			add_to_functions(builder, activity);
	}
}

static void add_threads(struct builder *builder)
{
	vector_for_each(thread, &builder->slice->threads) {
		struct top_row *row = row_for(builder, thread->id);

		row->name = thread->name;
		row->thread_id = thread->id;
		row->numbers[0] += thread->cpu_ns;
		row->numbers[1] += thread->runnable_ns;
		row->numbers[2] += thread->waiting_ns;
		row->numbers[3] += thread->switches;
		row->numbers[4] = thread->pid;
		row->numbers[5] = thread->tid;
	}
}

static int compare_rows(const void *left_pointer, const void *right_pointer, void *context)
{
	const struct builder *builder = context;
	const struct top_query *query = builder->query;
	const struct top_row *left = query->reversed ? right_pointer : left_pointer;
	const struct top_row *right = query->reversed ? left_pointer : right_pointer;
	size_t column = query->sort_column;
	int order = 0;

	if (column < builder->table->columns->number_count) {
		order = COMPARE(right->numbers[column], left->numbers[column]);
		order = order ? order : COMPARE(right->numbers[1], left->numbers[1]);
	}
	order = order ? order : strcmp(left->name, right->name);
	return order ? order : COMPARE(left->key, right->key);
}

static const struct top_columns *columns_for(const struct top_query *query)
{
	if (query->tab == TOP_THREADS)
		return &thread_columns;
	if (query->chain_length)
		return &caller_columns;
	return query->tab == TOP_WAITS ? &wait_columns : &function_columns;
}

void top_table_build(struct top_table *table, const struct top_window *window,
		     const struct top_query *query)
{
	struct builder builder = { .table = table, .query = query };

	top_table_free(table);
	table->columns = columns_for(query);
	table->window_ns = top_window_ns(window);
	vector_for_each(slice, &window->slices) {
		builder.slice = *slice;
		if (query->tab == TOP_THREADS)
			add_threads(&builder);
		else
			add_activities(&builder);
	}
	name_waits(&builder);
	vector_sort_with(&table->rows, compare_rows, &builder);
	hash_map_free(&builder.rows);
	hash_map_free(&builder.counted_in);
	wait_table_free(&builder.waits);
	sites_free(&builder.sites);
}

struct short_text top_table_cell(const struct top_table *table, const struct top_row *row,
				 size_t column)
{
	uint64_t number = row->numbers[column];
	struct short_text id;

	switch (table->columns->numbers[column].unit) {
	case UNIT_SHARE_OF_ALL:
		return text_percent(number, table->all_ns);
	case UNIT_SHARE_OF_TIME:
		/* One sample more than the window has ticks is no news. */
		return text_percent(MIN(number, table->window_ns), table->window_ns);
	case UNIT_DURATION:
		return text_duration(number);
	case UNIT_COUNT:
		return text_count(number);
	default:
		snprintf(id.text, sizeof(id.text), "%u", (uint32_t)number);
		return id;
	}
}

bool top_query_enter(struct top_query *query, const struct top_row *row)
{
	if (!row->thread_id &&
	    (!row->functions[0] || query->chain_length + SITE_DEPTH > TOP_MAX_CHAIN))
		return false;
	if (row->thread_id)
		*query = (struct top_query){ .tab = TOP_FUNCTIONS, .thread_id = row->thread_id };
	for (size_t index = 0; index < ARRAY_LENGTH(row->functions) && row->functions[index];
	     index++)
		query->chain[query->chain_length++] = row->functions[index];
	query->kind = row->kind;
	query->sort_column = 0;
	query->reversed = false;
	return true;
}

void top_table_free(struct top_table *table)
{
	vector_free(&table->rows);
	arena_free(&table->arena);
	*table = (struct top_table){ 0 };
}
