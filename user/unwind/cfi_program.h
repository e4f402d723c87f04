/* Runs DWARF call-frame instructions, keeping only the registers that a walk needs. */
#pragma once

#include "base/bytes.h"
#include "unwind/table.h"

struct cfi_state {
	/* RULE_UNSUPPORTED while the CFA cannot be expressed. */
	struct unwind_rule rule;
	bool return_address_undefined;
	/* The caller's stack pointer is something other than the CFA, as in longjmp. */
	bool stack_pointer_elsewhere;
};

/* What the FDEs of one CIE share. */
struct cfi_common {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	bool signal_frame;
	struct cfi_state initial;
};

/* Sets common->initial from the CIE's instructions. Returns false if they are malformed. */
bool cfi_run_initial(struct cfi_common *common, struct slice instructions);

/* Appends the rows of the function at [start, end), and a row without CFI after it. Returns false
 * if the instructions are malformed; from there on the function's rule is RULE_UNSUPPORTED. */
bool cfi_run_function(const struct cfi_common *common, struct slice instructions, uint64_t start,
		      uint64_t end, struct unwind_table *table, struct rule_set *rules);
