/* The one-screen summary. */
#pragma once

#include "analysis/summary.h"
#include "report/terminal.h"

enum summary_part {
	SUMMARY_THREADS = 1 << 0,
	/* The sum of all threads, for a summary of the critical path. */
	SUMMARY_PATH = 1 << 1,
	SUMMARY_CPU = 1 << 2,
	SUMMARY_WAITS = 1 << 3,
};

/* The first two lines. */
void print_headline(const struct terminal *terminal, const struct totals *totals);

/* `summary` must be finished. */
void print_summary_parts(const struct terminal *terminal, const struct summary *summary,
			 unsigned parts);
