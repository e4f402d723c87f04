/* The probe points of this machine and target: the compiler's environment. */
#pragma once

#include "script/points/kernel_types.h"
#include "script/points/point.h"
#include "target/target.h"

/* What a process(PID) or a process("PATH") stands for. Its bit is FIRST_NAMED_SELECTOR plus its
 * index in the list. */
struct selector {
	/* NULL for a process id. */
	const struct probed_file *executable;
	struct target_request request;
	struct target process;
};

struct points {
	struct environment environment;
	/* Has no request when there is no target. */
	const struct target *target;
	const struct warner *warner;
	/* That starts this program again, as a child, so only bpfprof itself can. */
	bool reads_dwarf;

	VECTOR(struct selector *) selectors;
	VECTOR(struct probed_file *) files;
	struct kernel_types types;
	VECTOR(struct user_dwarf *) dwarf_files;
	VECTOR(struct user_type) user_types;
	VECTOR(struct shape) shapes;
	/* The kernel's, once asked for. */
	struct buffer config;
	enum {
		FUNCTIONS_UNTRIED,
		FUNCTIONS_ALLOWED,
		FUNCTIONS_REFUSED,
	} kernel_functions;
	struct arena arena;
};

/* The arguments are borrowed. The caller supplies environment.primitive. */
struct points *points_new(const struct target *target, const struct warner *warner);
void points_free(struct points *points);

static inline uint32_t selector_bit(size_t index)
{
	return 1U << (FIRST_NAMED_SELECTOR + index);
}

/* The kernel's probe event source of this name, "kprobe" or "uprobe"; -1 if it has none. */
int perf_source_type(const char *name);
