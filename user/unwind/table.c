#include "unwind/table.h"

static const struct unwind_rule no_cfi_rule = { .kind = RULE_FRAME_POINTER };

uint32_t rule_set_add(struct rule_set *set, const struct unwind_rule *rule)
{
	return interner_add(&set->rules, rule, sizeof(*rule));
}

const struct unwind_rule *rule_set_get(const struct rule_set *set, uint32_t number)
{
	if (number == UNWIND_RULE_NO_CFI)
		return &no_cfi_rule;
	return (const void *)interner_bytes(&set->rules, number);
}

uint32_t rule_set_count(const struct rule_set *set)
{
	return set->rules.strings.count + 1;
}

void rule_set_free(struct rule_set *set)
{
	interner_free(&set->rules);
}

bool unwind_table_spans(const struct unwind_table *table, uint64_t address)
{
	return address >= table->base && address - table->base < UNWIND_ROW_PC_END;
}

static struct unwind_row make_row(const struct unwind_table *table, uint64_t address, uint32_t rule,
				  bool function_start)
{
	return (struct unwind_row){
		.pc = address - table->base,
		.value = rule | (function_start ? UNWIND_ROW_FUNCTION_START : 0),
	};
}

void unwind_table_append(struct unwind_table *table, uint64_t address, uint32_t rule,
			 bool function_start)
{
	struct unwind_row row = make_row(table, address, rule, function_start);

	if (table->rows.count && vector_last(&table->rows)->pc == row.pc)
		row.value |=
			table->rows.items[--table->rows.count].value & UNWIND_ROW_FUNCTION_START;
	if (table->rows.count && row.value == unwind_row_rule(vector_last(&table->rows)))
		return;
	vector_push(&table->rows, row);
}

/* The index of the row that holds the address, or -1. */
static ptrdiff_t row_index(const struct unwind_table *table, uint64_t address)
{
	if (!unwind_table_spans(table, address))
		return -1;
	return (ptrdiff_t)vector_count_up_to(&table->rows, pc, address - table->base) - 1;
}

void unwind_table_override(struct unwind_table *table, uint64_t start, uint64_t end, uint32_t rule,
			   bool function_start)
{
	ptrdiff_t holder = row_index(table, start);
	struct unwind_row old;
	bool reaches_next_row;
	bool replaces_row;
	size_t index;

	if (holder < 0 || end <= start || !unwind_table_spans(table, end))
		return;
	old = table->rows.items[holder];
	reaches_next_row = row_index(table, end) > holder;
	replaces_row = old.pc == start - table->base;
	function_start |= replaces_row && old.value & UNWIND_ROW_FUNCTION_START;
	index = holder + !replaces_row;
	vector_splice(&table->rows, index, replaces_row, reaches_next_row ? 1 : 2);
	table->rows.items[index] = make_row(table, start, rule, function_start);
	if (!reaches_next_row)
		table->rows.items[index + 1] = make_row(table, end, unwind_row_rule(&old), false);
}

void unwind_table_fill_gap(struct unwind_table *table, uint64_t start, uint64_t end, uint32_t rule,
			   bool function_start)
{
	if (unwind_table_rule(table, start) == UNWIND_RULE_NO_CFI)
		unwind_table_override(table, start, end, rule, function_start);
}

void unwind_table_overlay(struct unwind_table *table, const struct unwind_table *top)
{
	struct unwind_table below = *table;
	size_t low = 0;
	size_t high = 0;

	table->rows = (typeof(table->rows)){ 0 };
	while (low < below.rows.count || high < top->rows.count) {
		uint32_t low_pc = low < below.rows.count ? below.rows.items[low].pc : UINT32_MAX;
		uint32_t high_pc = high < top->rows.count ? top->rows.items[high].pc : UINT32_MAX;
		uint32_t pc = MIN(low_pc, high_pc);
		const struct unwind_row *row;

		low += low_pc == pc;
		high += high_pc == pc;
		row = &top->rows.items[high - 1];
		if (row->value == UNWIND_RULE_NO_CFI)
			row = &below.rows.items[low - 1];
		unwind_table_append(table, table->base + pc, unwind_row_rule(row),
				    row->pc == pc && row->value & UNWIND_ROW_FUNCTION_START);
	}
	unwind_table_free(&below);
}

uint32_t unwind_table_rule(const struct unwind_table *table, uint64_t address)
{
	ptrdiff_t index = row_index(table, address);

	return index < 0 ? UNWIND_RULE_NO_CFI : unwind_row_rule(&table->rows.items[index]);
}

static bool continues_function(const struct unwind_row *row)
{
	return row->value != UNWIND_RULE_NO_CFI && !(row->value & UNWIND_ROW_FUNCTION_START);
}

bool unwind_table_function(const struct unwind_table *table, uint64_t address, uint64_t *start,
			   uint64_t *end)
{
	const struct unwind_row *rows = table->rows.items;
	ptrdiff_t first = row_index(table, address);
	ptrdiff_t after = first + 1;

	if (first < 0 || unwind_row_rule(&rows[first]) == UNWIND_RULE_NO_CFI)
		return false;
	while (first && continues_function(&rows[first]) &&
	       rows[first - 1].value != UNWIND_RULE_NO_CFI)
		first--;
	while (continues_function(&rows[after]))
		after++;
	*start = table->base + rows[first].pc;
	*end = table->base + rows[after].pc;
	return true;
}

void unwind_table_free(struct unwind_table *table)
{
	vector_free(&table->rows);
}
