#include "report/diff_text.h"

#include <math.h>

#include "report/table.h"

enum {
	SCHEMA_VERSION = 1,
	USUAL_ROWS = 10,
	USUAL_TOTAL_ROWS = 5,
	/* Those that come near their noise, which a longer run might decide. */
	USUAL_NOISE_ROWS = 3,
};

static const char *const verdict_names[] = {
	[VERDICT_NOISE] = "noise",
	[VERDICT_GREW] = "grew",
	[VERDICT_SHRANK] = "shrank",
};

struct short_text change_percent(const struct change *change)
{
	double old = (double)change->amounts[DIFF_OLD];
	struct short_text text = { "" };

	if (change->amounts[DIFF_OLD] && change->amounts[DIFF_NEW])
		snprintf(text.text, sizeof(text.text), "%+.1f%%",
			 ((double)change->amounts[DIFF_NEW] - old) * 100 / old);
	else if (change_size(change))
		snprintf(text.text, sizeof(text.text), "%s",
			 change->amounts[DIFF_NEW] ? "new" : "gone");
	return text;
}

/* Its key ends in the unit's name. */
static void add_amount(struct table *table, const char *title, const char *word,
		       const struct change *change, uint64_t amount)
{
	AUTO_FREE char *key = must_format("%s_%s", word, change->unit->name);

	table_amount(table, title, key, change->unit, amount);
}

static void add_change(struct table *table, const struct change *change)
{
	static const enum style styles[] = { [VERDICT_NOISE] = STYLE_DIM,
					     [VERDICT_GREW] = STYLE_WORSE,
					     [VERDICT_SHRANK] = STYLE_BETTER };
	AUTO_FREE char *difference = must_format(
		"%c%s", change->amounts[DIFF_NEW] < change->amounts[DIFF_OLD] ? '-' : '+',
		unit_text(change->unit, change_size(change)).text);

	table_row(table, styles[change->verdict]);
	add_amount(table, "OLD", "old", change, change->amounts[DIFF_OLD]);
	add_amount(table, "NEW", "new", change, change->amounts[DIFF_NEW]);
	table_figure(table, "CHANGE", change_size(change) ? difference : "0");
	table_mark_minor(table);
	table_figure(table, "%", change_percent(change).text);
	add_amount(table, "NOISE", "noise", change, change->noise);
	table_mark_minor(table);
	table_text(table, "VERDICT", "verdict", verdict_names[change->verdict]);
}

static void write_changes(struct table *table, const char *key, const char *title,
			  const struct changes *changes, size_t limit)
{
	bool is_waits = !strcmp(key, "waits");
	size_t shown = MIN(changes->count, limit);

	table_begin(table, key);
	for (size_t index = 0; index < shown; index++) {
		const struct change *change = &changes->items[index];

		add_change(table, change);
		if (is_waits)
			table_text(table, "KIND", "kind", wait_kind_names[change->kind]);
		table_name(table, title, is_waits ? "site" : "function", "", change->name);
		if (is_waits) {
			table_name(table, "MOSTLY ON", "resource", "", change->resource);
			table_mark_minor(table);
		}
	}
	table_end(table, changes->count - shown);
}

static void write_overall(struct table *table, const struct diff *diff)
{
	table_begin(table, "overall");
	add_change(table, &diff->elapsed);
	table_text(table, NULL, "measure", "elapsed");
	table_name(table, "OVERALL", NULL, "", diff->elapsed.name);
	add_change(table, &diff->whole);
	table_text(table, NULL, "measure", "view");
	table_name(table, "OVERALL", NULL, "", diff->whole.name);
	table_end(table, 0);
}

static size_t count_real(const struct changes *changes)
{
	size_t count = 0;

	while (count < changes->count && changes->items[count].verdict != VERDICT_NOISE)
		count++;
	return count;
}

static size_t rows_to_show(const struct changes *changes, size_t top)
{
	size_t rows = count_real(changes);

	while (rows < MIN(changes->count, USUAL_NOISE_ROWS) &&
	       change_size(&changes->items[rows]) > changes->items[rows].noise / 2)
		rows++;
	return top ? top : MIN(rows, USUAL_ROWS);
}

/* Every caller up to main shares a change, and each helper below has a piece of it. The cause has
 * much of the change, and the change is much of it. */
static double blame(const struct change *change)
{
	double size = (double)change_size(change);

	return size * size / (double)(change->amounts[DIFF_OLD] + change->amounts[DIFF_NEW]);
}

static int compare_blame(const void *left, const void *right)
{
	if (blame(left) != blame(right))
		return COMPARE(blame(right), blame(left));
	return strcmp(((const struct change *)left)->name, ((const struct change *)right)->name);
}

/* Such as main, which would only repeat the overall change. */
static bool is_nearly_everything(const struct diff *diff, const struct change *change)
{
	return change->amounts[DIFF_OLD] > diff->whole.amounts[DIFF_OLD] / 10 * 9 &&
	       change->amounts[DIFF_NEW] > diff->whole.amounts[DIFF_NEW] / 10 * 9;
}

static struct changes changes_in_callees(const struct diff *diff)
{
	struct changes changes = { 0 };
	struct hash_map shown = { 0 };

	for (size_t index = 0; index < count_real(&diff->selves); index++)
		hash_map_set(&shown, (uintptr_t)diff->selves.items[index].name, true);
	for (size_t index = 0; index < count_real(&diff->totals); index++) {
		if (!hash_map_get(&shown, (uintptr_t)diff->totals.items[index].name) &&
		    !is_nearly_everything(diff, &diff->totals.items[index]))
			vector_push(&changes, diff->totals.items[index]);
	}
	hash_map_free(&shown);
	vector_sort(&changes, compare_blame);
	return changes;
}

static void print_verdict(FILE *out, const struct change *change)
{
	bool is_noise = change->verdict == VERDICT_NOISE;

	fprintf(out, "%s %s", change->name,
		is_noise ? "is within the noise" : verdict_names[change->verdict]);
	if (change_size(change))
		fprintf(out, " (%s)", change_percent(change).text);
	fputc('\n', out);
}

void print_diff(FILE *out, const struct diff *diff, size_t top)
{
	struct terminal terminal = terminal_for(out);
	struct table table = { .terminal = &terminal };
	struct changes callers = changes_in_callees(diff);
	size_t functions = count_real(&diff->selves) + callers.count;
	size_t waits = count_real(&diff->waits);

	print_verdict(out, &diff->elapsed);
	print_verdict(out, &diff->whole);
	if (functions || waits)
		fprintf(out, "%s %s and %s %s changed by more than the noise\n",
			text_count(functions).text, text_plural(functions, "function", "functions"),
			text_count(waits).text, text_plural(waits, "wait", "waits"));
	else
		fputs("no function or wait changed by more than the noise\n", out);
	if (fabs(diff->scale - 1) > 0.005)
		fprintf(out,
			"neither run was recorded to its end, so NEW is scaled by %.3g to the length of OLD\n",
			diff->scale);
	write_overall(&table, diff);
	write_changes(&table, "functions", "FUNCTION ITSELF", &diff->selves,
		      rows_to_show(&diff->selves, top));
	write_changes(&table, "with_callees", "FUNCTION WITH ITS CALLEES", &callers,
		      top ? top : USUAL_TOTAL_ROWS);
	write_changes(&table, "waits", "WAIT", &diff->waits, rows_to_show(&diff->waits, top));
	vector_free(&callers);
}

void print_diff_json(FILE *out, const struct diff *diff, size_t top)
{
	struct json json = { .out = out };
	struct table table = { .json = &json };
	size_t limit = top ? top : SIZE_MAX;

	json_open_object(&json, NULL);
	json_unsigned(&json, "schema", SCHEMA_VERSION);
	json_string(&json, "view", views[diff->view].name);
	json_double(&json, "scale", diff->scale);
	write_overall(&table, diff);
	write_changes(&table, "functions", NULL, &diff->selves, limit);
	write_changes(&table, "with_callees", NULL, &diff->totals, limit);
	write_changes(&table, "waits", NULL, &diff->waits, limit);
	json_close_object(&json);
	json_end_line(&json);
}
