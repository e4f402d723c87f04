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

enum {
	LEAST_PROCESSES_OF_A_BUILD = 5,
};

/* Or a script: which process took the time says more than which function. */
static inline bool is_like_a_build(const struct totals *totals)
{
	return totals->processes >= LEAST_PROCESSES_OF_A_BUILD;
}

/* The first two lines. */
void print_headline(const struct terminal *terminal, const struct totals *totals);

/* `summary` must be finished. */
void print_summary_parts(const struct terminal *terminal, const struct summary *summary,
			 unsigned parts);

/* A note on how to get names, if most samples are in one file's unnamed code. */
void print_missing_names(const struct terminal *terminal, const struct summary *summary);
