/* The one-screen summary. */
#pragma once

#include "analysis/summary.h"
#include "report/terminal.h"

/* `summary` must be finished. A report leaves out the CPU lines, since its table says more. */
void print_summary(const struct terminal *terminal, const struct summary *summary,
		   bool with_cpu_lines);

/* How the recording ended, such as "exited 0". The caller frees it. */
char *describe_ending(const struct recording *recording);
