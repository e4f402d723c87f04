/* Rows for Go's code, from the frame sizes in its own table. */
#pragma once

#include "binary/go_table.h"
#include "unwind/table.h"

/* They replace whatever rows the table has there. */
void go_rows_add(struct unwind_table *table, struct rule_set *rules, const struct go_table *go);
