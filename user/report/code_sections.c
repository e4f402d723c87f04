/* The sections about code: functions, modules, lines and call trees. */
#include "analysis/call_tree.h"
#include "base/text.h"
#include "report/report.h"

enum {
	INDENT_WIDTH = 2,
};

static void add_function_cells(struct report *report, const char *title, const char *lead,
			       uint32_t number)
{
	const struct catalog *catalog = report->profile.catalog;
	const struct function *function = &catalog->functions.items[number];
	const char *path = number ? catalog->modules.items[function->module].path : "";

	table_name(&report->table, title, "function", lead,
		   number ? function->name : CUT_FRAME_NAME);
	table_name(&report->table, "MODULE", NULL, "", text_base_name(path));
	table_text(&report->table, NULL, "module", path);
}

static void add_function_name(struct report *report, uint32_t function)
{
	enum language language = report->profile.catalog->functions.items[function].language;

	add_function_cells(report, "FUNCTION", "", function);
	table_text(&report->table, NULL, "language", language_names[language]);
}

static void add_module_name(struct report *report, uint32_t module)
{
	const char *path = report->profile.catalog->modules.items[module].path;

	table_name(&report->table, "MODULE", NULL, "", *path ? path : "(no code)");
	table_text(&report->table, NULL, "module", path);
}

static void add_line_name(struct report *report, uint32_t number)
{
	const struct catalog *catalog = report->profile.catalog;
	const struct frame *frame = &catalog->frames.items[number];
	AUTO_FREE char *position = must_format("%s:%u", frame->file, frame->line);

	table_name(&report->table, "LINE", NULL, "", position);
	table_text(&report->table, NULL, "file", frame->file);
	table_id(&report->table, NULL, "line", frame->line);
	table_name(&report->table, "FUNCTION", "function", "", frame_name(catalog, frame));
}

/* Frees the ranking. */
static void write_ranking(struct report *report, const char *key, struct ranking ranking,
			  size_t limit, void (*add_name)(struct report *report, uint32_t number))
{
	struct table *table = &report->table;
	size_t shown = MIN(ranking.count, limit);

	table_begin(table, key);
	for (size_t index = 0; index < shown; index++) {
		const struct ranked_row *row = &ranking.items[index];

		table_row(table, STYLE_PLAIN);
		table_share(table, "SELF", "self", row->self, report->profile.total_weight);
		table_share(table, "TOTAL", "total", row->total, report->profile.total_weight);
		report_weight(report, NULL, row->self);
		add_name(report, row->number);
	}
	table_end(table, ranking.count - shown);
	vector_free(&ranking);
}

void write_functions(struct report *report, size_t limit)
{
	write_ranking(report, "functions", profile_rank_functions(&report->profile), limit,
		      add_function_name);
}

void write_modules(struct report *report, size_t limit)
{
	write_ranking(report, "modules", profile_rank_modules(&report->profile), limit,
		      add_module_name);
}

void write_lines(struct report *report, size_t limit)
{
	write_ranking(report, "lines", profile_rank_lines(&report->profile), limit, add_line_name);
}

/* A chain of sole calls stays in one column, or real stacks would march off the screen. */
static char *tree_lead(const struct call_tree *tree, size_t index, enum call_direction direction)
{
	const struct call_node *node = &tree->items[index];
	uint32_t indent = node->forks - (tree->items->forks > 0);
	bool continues =
		index && node[-1].depth + 1 == node->depth && node[-1].forks == node->forks;
	const char *mark = direction == TOWARDS_CALLERS ? "← " : "→ ";

	if (!node->depth)
		return must_strdup("");
	return must_format("%*s%s", (int)(indent * INDENT_WIDTH), "", continues ? "  " : mark);
}

static void write_tree(struct report *report, const char *key, const char *title,
		       enum call_direction direction)
{
	const struct profile *profile = report_tree_profile(report);
	struct call_tree_options options = {
		.direction = direction,
		.start_functions = report->selection->focused_functions,
		.least_weight = (uint64_t)((double)profile->total_weight *
					   report->options->least_percent / 100),
		.depth = CALL_TREE_MAX_DEPTH,
	};
	struct call_tree tree = call_tree_build(profile, &options);
	struct table *table = &report->table;

	table_begin(table, key);
	for (size_t index = 0; index < tree.count; index++) {
		const struct call_node *node = &tree.items[index];
		AUTO_FREE char *lead = tree_lead(&tree, index, direction);

		table_row(table, STYLE_PLAIN);
		table_id(table, NULL, "depth", node->depth);
		table_share(table, "TOTAL", "total", node->total, profile->total_weight);
		if (direction == TOWARDS_CALLEES) {
			table_figure(table, "SELF",
				     node->self
					     ? text_percent(node->self, profile->total_weight).text
					     : "");
			table_count(table, NULL, "self", node->self);
		}
		report_weight(report, NULL, node->total);
		add_function_cells(report, title, lead, node->function);
	}
	table_end(table, 0);
	vector_free(&tree);
}

void write_callee_tree(struct report *report, size_t limit)
{
	(void)limit;
	write_tree(report, "tree", "FUNCTION → CALLEE", TOWARDS_CALLEES);
}

void write_caller_tree(struct report *report, size_t limit)
{
	(void)limit;
	write_tree(report, "callers", "FUNCTION ← CALLER", TOWARDS_CALLERS);
}

/* The heaviest that --focus matches; otherwise the heaviest in itself. 0 if there is none. */
static uint32_t subject_of_calls(struct report *report)
{
	const bool *focused = report->selection->focused_functions;
	struct ranking ranking = profile_rank_functions(report_tree_profile(report));
	const struct ranked_row *best = focused ? NULL : ranking.items;
	uint32_t function;

	vector_for_each(row, &ranking) {
		if (focused && focused[row->number] && (!best || row->total > best->total))
			best = row;
	}
	function = best && ranking.count ? best->number : 0;
	vector_free(&ranking);
	return function;
}

static void add_neighbours(struct report *report, const struct call_tree *tree, size_t count,
			   const char *role, const char *lead, const char *title)
{
	for (size_t index = 1; index <= count; index++) {
		table_row(&report->table, STYLE_PLAIN);
		table_text(&report->table, NULL, "of",
			   report->profile.catalog->functions.items[tree->items->function].name);
		table_text(&report->table, NULL, "role", role);
		table_share(&report->table, "SHARE", "total", tree->items[index].total,
			    tree->items->total);
		report_weight(report, NULL, tree->items[index].total);
		add_function_cells(report, title, lead, tree->items[index].function);
	}
}

void write_calls(struct report *report, size_t limit)
{
	const struct profile *profile = report_tree_profile(report);
	AUTO_FREE bool *subject = must_calloc(profile->catalog->functions.count, sizeof(*subject));
	uint32_t function = subject_of_calls(report);
	struct call_tree_options options = { TOWARDS_CALLERS, subject, 0, 2 };
	AUTO_FREE char *name =
		text_printable(function ? profile->catalog->functions.items[function].name : "");
	AUTO_FREE char *title = must_format("CALLERS AND CALLEES OF %s", name);
	struct call_tree callers;
	struct call_tree callees;
	size_t caller_count;
	size_t callee_count;
	size_t callers_shown;
	size_t callees_shown;

	subject[function] = function;
	callers = call_tree_build(profile, &options);
	options.direction = TOWARDS_CALLEES;
	callees = call_tree_build(profile, &options);
	caller_count = MAX(callers.count, 1) - 1;
	callee_count = MAX(callees.count, 1) - 1;
	callers_shown = MIN(caller_count, limit - MIN(callee_count, limit / 2));
	callees_shown = MIN(callee_count, limit - callers_shown);
	table_begin(&report->table, "calls");
	add_neighbours(report, &callers, callers_shown, "caller", "← ", title);
	add_neighbours(report, &callees, callees_shown, "callee", "→ ", title);
	table_end(&report->table, caller_count + callee_count - callers_shown - callees_shown);
	vector_free(&callers);
	vector_free(&callees);
}
