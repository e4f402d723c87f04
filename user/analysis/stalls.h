/* The times when a thread that works in a loop stayed away from its wait for work for unusually
 * long. Sums hide these. docs/report.md has the rule. */
#pragma once

#include "analysis/selection.h"
#include "analysis/sites.h"

/* The stalls with one cause, in threads of one name. */
struct stall_row {
	/* Of the longest. */
	uint32_t thread;
	uint64_t start;
	uint64_t end;

	uint64_t count;
	uint64_t total_ns;
	/* Otherwise `wait` says what for. */
	bool is_running;
	enum wait_kind wait;
	/* 0 for a wait for a CPU, or if there is no stack. */
	uint32_t site;
};

/* The longest first. */
struct stalls {
	VECTOR(struct stall_row) rows;
	struct sites sites;
};

/* Of the filters, those of threads and times apply. */
void stalls_find(struct stalls *stalls, const struct selection *selection);
void stalls_free(struct stalls *stalls);
