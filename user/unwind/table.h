/* A binary's unwind table: sorted rows that give every pc a rule. */
#pragma once

#include "base/interner.h"
#include "bpf/abi/unwind.h"

/* The distinct rules of all tables. A zeroed set holds only UNWIND_RULE_NO_CFI. */
struct rule_set {
	struct interner rules;
};

uint32_t rule_set_add(struct rule_set *set, const struct unwind_rule *rule);
const struct unwind_rule *rule_set_get(const struct rule_set *set, uint32_t number);

/* Rule numbers are below this. */
uint32_t rule_set_count(const struct rule_set *set);
void rule_set_free(struct rule_set *set);

/* Addresses are ELF virtual addresses. A zeroed table has no CFI anywhere. */
struct unwind_table {
	/* Row pcs are offsets from this address. */
	uint64_t base;
	/* The first row is at pc 0, and the last has no CFI. */
	VECTOR(struct unwind_row) rows;
	/* FDEs that could not be read; their code is treated as having no CFI. */
	size_t malformed_entries;
	/* So is code whose CFI was left out for its size. */
	bool is_past_limits;
};

/* Whether rows can describe the address. */
bool unwind_table_spans(const struct unwind_table *table, uint64_t address);

/* Adds a row after all others, or replaces the last if that is at the same address. */
void unwind_table_append(struct unwind_table *table, uint64_t address, uint32_t rule,
			 bool function_start);

/* Gives a rule to [start, end), or to as much of its beginning as has no CFI. */
void unwind_table_fill_gap(struct unwind_table *table, uint64_t start, uint64_t end, uint32_t rule,
			   bool function_start);

/* The same, whatever rule the row at `start` has; it reaches no further than that row. */
void unwind_table_override(struct unwind_table *table, uint64_t start, uint64_t end, uint32_t rule,
			   bool function_start);

/* Takes the rows of `top`, which has the same base, wherever that has any. */
void unwind_table_overlay(struct unwind_table *table, const struct unwind_table *top);

uint32_t unwind_table_rule(const struct unwind_table *table, uint64_t address);

/* The extent of the function that holds the address. Returns false where there is no CFI. */
bool unwind_table_function(const struct unwind_table *table, uint64_t address, uint64_t *start,
			   uint64_t *end);

static inline uint32_t unwind_row_rule(const struct unwind_row *row)
{
	return row->value & ~UNWIND_ROW_FUNCTION_START;
}

void unwind_table_free(struct unwind_table *table);
